//! A fixed number of places, of which a free one goes to the heaviest waiter.

use std::{
    cell::{Cell, RefCell},
    cmp::Reverse,
    collections::BTreeMap,
    rc::Rc,
};
use tokio::sync::oneshot;

#[derive(Clone)]
pub struct Queue(Rc<State>);

struct State {
    free: Cell<usize>,
    arrivals: Cell<u64>,
    waiting: RefCell<BTreeMap<Rank, oneshot::Sender<Turn>>>,
}

/// The heaviest first, then in order of arrival.
type Rank = (Reverse<u64>, u64);

/// A place. It is passed on when dropped, so also if its waiter is cancelled as its turn comes.
pub struct Turn(Option<Queue>);

impl Queue {
    pub fn new(places: usize) -> Self {
        Self(Rc::new(State { free: Cell::new(places), arrivals: Cell::new(0), waiting: RefCell::default() }))
    }

    pub async fn take(&self, weight: u64) -> Turn {
        if let Some(left) = self.0.free.get().checked_sub(1) {
            self.0.free.set(left);
            return Turn(Some(self.clone()));
        }
        let (tell, told) = oneshot::channel();
        self.0.arrivals.update(|count| count + 1);
        self.0.waiting.borrow_mut().insert((Reverse(weight), self.0.arrivals.get()), tell);
        told.await.expect("the queue outlives its waiters")
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let Some(queue) = self.0.take() else { return };
        let next = || queue.0.waiting.borrow_mut().pop_first();
        while let Some((_, tell)) = next() {
            match tell.send(Turn(Some(queue.clone()))) {
                Ok(()) => return,
                Err(mut unwanted) => unwanted.0 = None,
            }
        }
        queue.0.free.update(|free| free + 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::FutureExt;

    #[tokio::test]
    async fn the_heaviest_waiter_goes_first() {
        let (queue, order) = (Queue::new(1), RefCell::new(vec![]));
        let job = async |weight| {
            let _turn = queue.take(weight).await;
            order.borrow_mut().push(weight);
            tokio::task::yield_now().await;
        };
        futures::future::join_all([1, 2, 9, 5].map(job)).await;
        assert_eq!(order.into_inner(), [1, 9, 5, 2]);
    }

    #[test]
    fn no_place_is_lost_to_a_waiter_that_is_cancelled_before_or_after_its_turn_comes() {
        let queue = Queue::new(1);
        let held = queue.take(0).now_or_never();
        let [mut early, mut late] = [2, 1].map(|weight| Box::pin(queue.take(weight)));
        assert!((&mut early).now_or_never().is_none() && (&mut late).now_or_never().is_none());
        drop((early, held));
        assert_eq!(queue.0.free.get(), 0);
        drop(late);
        assert_eq!(queue.0.free.get(), 1);
    }
}
