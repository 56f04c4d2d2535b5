use super::*;
use crate::{
    explain::tests::cell,
    results::{Build, Run},
};

#[test]
fn statuses_give_the_exit_code() {
    use Status::*;
    let exits = |statuses: &[Status], change: &dyn Fn(&mut Results)| {
        let cells =
            (statuses.iter().zip(80..)).map(|(status, arch)| cell(&format!("13.0/gcc-13/{arch}"), status.clone()));
        let mut results = Results { cells: cells.collect(), ..Results::default() };
        change(&mut results);
        outcome(&results, None).exit_code
    };
    let table: [(&[Status], u8); 6] = [
        (&[Pass, Warn, Unsupported], 0),
        (&[Fail, Error], 1),
        (&[Mismatch], 1),
        (&[Unsupported], 2),
        (&[Pass, Error], 3),
        (&[Unavailable], 3),
    ];
    for (statuses, code) in table {
        assert_eq!(exits(statuses, &|_| {}), code, "{statuses:?}");
    }
    for (status, code) in
        [(RunStatus::WrongAnswer, 1), (RunStatus::Crashed, 1), (RunStatus::CannotRun, 0), (RunStatus::NotRun, 0)]
    {
        assert_eq!(
            exits(&[Pass], &|results| results.cells[0].run = Some(Box::new(Run::new(status.clone(), None)))),
            code
        );
    }
    assert_eq!(exits(&[Warn], &|results| results.run.gate.warnings = true), 1);
    assert_eq!(exits(&[Fail], &|results| results.run.gate.failures = false), 0);
    assert_eq!(exits(&[Fail], &|results| results.run.interrupted = true), 130);
    for status in [Error, Unavailable] {
        assert_eq!(exits(&[status], &|results| results.cells[0].expected = Some("why".into())), 3);
    }
    assert_eq!(
        exits(&[Pass], &|results| (results.run.gate.unexpected_pass, results.cells[0].expected) =
            (true, Some("why".into()))),
        1
    );
}

#[test]
fn results_with_no_cell_and_an_expected_mismatch_are_not_green() {
    let mut results = Results::default();
    assert_eq!(outcome(&results, None).exit_code, 2);
    results.cells.push(Cell { expected: Some("why".into()), ..cell("13.0/gcc-13/sm_80", Status::Mismatch) });
    assert_eq!(outcome(&results, None).exit_code, 1);
}

#[test]
fn against_a_baseline_only_a_new_break_fails() {
    // Each error is `unit tool name`, and names a missing header if it ends in .h.
    let failed = |errors: &str, calls| {
        let error = |text: &str| {
            let [unit, tool, name] = Vec::from_iter(text.split(' '))[..] else { panic!("{text}") };
            let message = match name.ends_with(".h") {
                true => format!("{name}: No such file or directory"),
                false => format!("identifier \"{name}\" is undefined"),
            };
            Diagnostic { error: true, tool: tool.into(), message, unit: Some(unit.into()), ..Default::default() }
        };
        let build = Build { calls, diagnostics: errors.split(", ").map(error).collect(), ..Build::default() };
        let cell = Cell { build: Some(build.into()), ..cell("13.0/gcc-13/sm_80", Status::Fail) };
        Results { cells: vec![cell], ..Results::default() }
    };
    let table = [
        ("a edg x, b edg y", "b edg y", 0),
        ("a edg x, b edg y", "a edg x, b edg y, c edg z", 1),
        ("a edg x", "a edg x, a edg z", 1),
        ("a edg x", "a edg z", 1),
        ("a host gone.h", "a edg hidden", 0),
        ("a host gone.h", "a host next.h", 0),
        ("a host gone.h", "b edg new", 1),
        ("a edg x", "app ld hidden", 0),
    ];
    for (before, now, code) in table {
        let found = outcome(&failed(now, Some(1)), Some(&failed(before, Some(1))));
        let ruling = if code == 0 { Ruling::Known } else { Ruling::Fails };
        assert_eq!((found.exit_code, found.rulings.values().next()), (code, Some(&ruling)), "{before} -> {now}");
    }
    let released = failed("a edg x", None);
    let codes = ["a edg x, b edg y", "b edg y"].map(|now| outcome(&failed(now, Some(1)), Some(&released)).exit_code);
    assert_eq!(codes, [0, 1], "a released baseline holds only the first error");
}
