//! How far two forms of one output lie apart. Numbers are compared as numbers. Pure.

use crate::results::Distance;
use npyz::{NpyFile, half::f16, num_complex::Complex};
use regex::Regex;
use similar::Algorithm;
use std::{collections::BTreeSet, sync::LazyLock};

const MOST_ROWS: usize = 12;
const LONGEST_LINE: usize = 200;

/// Digits within a word, as in `sm_90` or `v1.2.3`, are text.
static WORD: LazyLock<Regex> = LazyLock::new(|| {
    let number = r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eEdD][-+]?[0-9]+)?|(?i:nan|inf(?:inity)?)\b)";
    Regex::new(&format!(r"0[xX][0-9a-fA-F.]+(?:[pP][-+]?[0-9]+)?|({number})|[\p{{L}}_][\w.]*")).unwrap()
});

#[derive(Clone, Copy, PartialEq)]
enum Number {
    Whole(i128),
    Half(f16),
    Single(f32),
    Double(f64),
}

impl Number {
    /// Nine digits tell any two floats apart, so a number of no more is taken for one.
    fn parse(text: &str) -> Self {
        let value: f64 = text.replace(['d', 'D'], "e").parse().unwrap_or(f64::NAN);
        let digits =
            text.split(['e', 'E', 'd', 'D']).next().unwrap_or_default().replace(|c: char| !c.is_ascii_digit(), "");
        text.parse().map_or_else(
            |_| match digits.trim_matches('0').len() <= 9 || f64::from(value as f32) == value {
                true if (value as f32).is_normal() || value == 0.0 => Self::Single(value as f32),
                _ => Self::Double(value),
            },
            Self::Whole,
        )
    }

    fn value(self) -> f64 {
        match self {
            Self::Whole(it) => it as f64,
            Self::Half(it) => it.into(),
            Self::Single(it) => it.into(),
            Self::Double(it) => it,
        }
    }

    /// With the fewest digits that tell it from its neighbours.
    fn shown(self) -> String {
        match self {
            Self::Whole(it) => it.to_string(),
            Self::Half(it) => format!("{it:?}"),
            Self::Single(it) => format!("{it:?}"),
            Self::Double(it) => format!("{it:?}"),
        }
    }
}

/// A number, and its exact value: text can have digits that a float has not.
type Read = (Number, f64);

fn ulps((old, before): Read, (new, after): Read) -> u64 {
    let rank = |is_negative: bool, bits: u64| if is_negative { -i128::from(bits) } else { i128::from(bits) };
    let apart = |of: &dyn Fn(f64) -> u64| {
        rank(before < 0.0, of(before.abs())).abs_diff(rank(after < 0.0, of(after.abs()))) as u64
    };
    match (old, new) {
        (Number::Whole(_), Number::Whole(_)) => 0,
        (Number::Half(_), Number::Half(_)) => apart(&|it| f16::from_f64(it).to_bits().into()),
        _ if before as f32 == after as f32 => apart(&f64::to_bits),
        (Number::Double(_), _) | (_, Number::Double(_)) => apart(&f64::to_bits),
        _ => apart(&|it| (it as f32).to_bits().into()),
    }
}

struct Tally {
    tolerance: f64,
    distance: Distance,
}

impl Tally {
    /// Whether they differ.
    fn numbers(&mut self, old: Read, new: Read) -> bool {
        let (distance, before, after) = (&mut self.distance, old.1, new.1);
        distance.numbers += 1;
        let absolute = match (old.0, new.0) {
            (Number::Whole(old), Number::Whole(new)) => old.abs_diff(new) as f64,
            _ if before == after || before.is_nan() && after.is_nan() => 0.0,
            _ => (after - before).abs(),
        };
        let relative = absolute / before.abs().max(after.abs());
        if absolute == 0.0 || relative <= self.tolerance {
            return false;
        }
        distance.differing += 1;
        if after.is_nan() {
            distance.new_nans += 1;
        } else if !before.is_finite() || !after.is_finite() {
            distance.not_finite += 1;
        } else {
            distance.absolute = distance.absolute.max(absolute.min(f64::MAX));
            distance.relative = distance.relative.max(relative.min(2.0));
            distance.ulps = distance.ulps.max(ulps(old, new));
        }
        true
    }

    fn row(&mut self, row: impl FnOnce() -> [String; 3]) {
        if self.distance.rows.len() < MOST_ROWS {
            self.distance.rows.push(row().map(|text| text[..text.floor_char_boundary(LONGEST_LINE)].to_owned()));
        }
    }

    fn finish(self) -> Option<Distance> {
        Some(self.distance).filter(|distance| distance.differing + distance.other > 0)
    }
}

pub fn as_text(bytes: &[u8]) -> Option<std::borrow::Cow<'_, str>> {
    (!bytes.contains(&0)).then(|| String::from_utf8_lossy(bytes))
}

/// Whether it is a number, and no checksum such as `12e45678` or `00e12`, which would read as infinity or zero.
fn is_number(text: &str) -> bool {
    let value: f64 = text.replace(['d', 'D'], "e").parse().unwrap_or(f64::NAN);
    let has_bare_exponent =
        text.split(['e', 'E', 'd', 'D']).nth(1).is_some_and(|power| power.starts_with(char::is_numeric));
    !has_bare_exponent || value.is_normal()
}

/// The line with `#` for each number. The blanks that line numbers up are no part of it.
pub fn form(line: &str) -> String {
    let masked = WORD.replace_all(line, |found: &regex::Captures| {
        found.get(1).filter(|it| is_number(it.as_str())).map_or(found[0].to_owned(), |_| " # ".into())
    });
    Vec::from_iter(masked.split_whitespace()).join(" ")
}

fn numbers_in(line: &str) -> impl Iterator<Item = Read> {
    let read = |text: &str| (Number::parse(text), text.replace(['d', 'D'], "e").parse().unwrap_or(f64::NAN));
    WORD.captures_iter(line)
        .filter_map(move |found| Some(found.get(1)?.as_str()).filter(|text| is_number(text)).map(read))
}

/// The lines of the two sides that stand for each other, and those that have no partner.
fn aligned(old: &[&str], new: &[&str]) -> Vec<(Option<usize>, Option<usize>)> {
    // Where lines came or went, those that are the same show which. Otherwise a line's place does.
    let stretches = match old.len() == new.len() {
        true => vec![(0..old.len(), 0..new.len())],
        false => similar::capture_diff_slices(Algorithm::Myers, old, new)
            .iter()
            .map(|it| (it.old_range(), it.new_range()))
            .collect(),
    };
    let mut pairs = vec![];
    for (from, to) in stretches {
        let [before, after] =
            [&old[from.clone()], &new[to.clone()]].map(|lines| Vec::from_iter(lines.iter().map(|line| form(line))));
        for step in similar::capture_diff_slices(Algorithm::Myers, &before, &after) {
            let (mut old, mut new) =
                (step.old_range().map(|it| it + from.start), step.new_range().map(|it| it + to.start));
            pairs.extend((0..old.len().max(new.len())).map(|_| (old.next(), new.next())));
        }
    }
    pairs
}

/// `left_out` are the lines of each side that vary by themselves. Also gives the lines of `old` that differ.
pub fn of_texts(
    old: &str,
    new: &str,
    left_out: [&BTreeSet<usize>; 2],
    tolerance: f64,
) -> (Option<Distance>, Vec<usize>) {
    let (old, new) = (Vec::from_iter(old.lines()), Vec::from_iter(new.lines()));
    let (mut tally, mut differing) = (Tally { tolerance, distance: Distance::default() }, vec![]);
    for (from, to) in aligned(&old, &new) {
        let (before, after) = (from.map_or("", |line| old[line]), to.map_or("", |line| new[line]));
        let has_nan = |line: &str| numbers_in(line).any(|(_, value)| value.is_nan());
        let varies =
            [(from, left_out[0]), (to, left_out[1])].map(|(line, all)| line.is_some_and(|it| all.contains(&it)));
        if varies.contains(&true) && (has_nan(before) || !has_nan(after)) {
            continue;
        }
        let differs = if from.is_some() && to.is_some() && form(before) == form(after) {
            numbers_in(before).zip(numbers_in(after)).filter(|(old, new)| tally.numbers(*old, *new)).count() > 0
        } else {
            tally.distance.other += 1;
            true
        };
        if differs {
            differing.extend(from);
            tally.row(|| [format!("line {}", to.or(from).unwrap_or_default() + 1), before.into(), after.into()]);
        }
    }
    (tally.finish(), differing)
}

struct Array {
    /// Its type, shape and order.
    form: String,
    values: Vec<Number>,
}

/// `None` if it is no `.npy` file of numbers.
fn array(bytes: &[u8]) -> Option<Array> {
    fn read<T: npyz::Deserialize>(bytes: &[u8], numbers: impl Fn(T) -> Vec<Number>) -> Option<Vec<Number>> {
        let mut all = vec![];
        for item in NpyFile::new(bytes).ok()?.data::<T>().ok()? {
            all.extend(numbers(item.ok()?));
        }
        Some(all)
    }
    macro_rules! wholes {
        ($($kind:ty),*) => { None$(.or_else(|| read(bytes, |it: $kind| vec![Number::Whole(it.into())])))* };
    }
    let file = NpyFile::new(bytes).ok()?;
    let values = read(bytes, |it| vec![Number::Single(it)])
        .or_else(|| read(bytes, |it| vec![Number::Double(it)]))
        .or_else(|| read(bytes, |it| vec![Number::Half(it)]))
        .or_else(|| read(bytes, |it: Complex<f32>| [it.re, it.im].map(Number::Single).into()))
        .or_else(|| read(bytes, |it: Complex<f64>| [it.re, it.im].map(Number::Double).into()))
        .or_else(|| wholes!(bool, i8, i16, i32, i64, u8, u16, u32, u64))?;
    Some(Array { form: format!("{} {:?} {:?}", file.dtype().descr(), file.shape(), file.order()), values })
}

/// Of data that is not text. What is no array is compared byte for byte.
pub fn of_data(old: &[u8], new: &[u8], tolerance: f64) -> Option<Distance> {
    let mut tally = Tally { tolerance, distance: Distance::default() };
    match (old != new).then(|| array(old).zip(array(new)))? {
        Some((before, after)) if before.form == after.form => {
            for (index, (old, new)) in before.values.into_iter().zip(after.values).enumerate() {
                if tally.numbers((old, old.value()), (new, new.value())) {
                    tally.row(|| [format!("number {index}"), old.shown(), new.shown()]);
                }
            }
        }
        arrays => {
            let size = |bytes: &[u8]| format!("{} bytes, {}", bytes.len(), &crate::files::hash(bytes)[..8]);
            let (before, after) = arrays.map_or_else(|| (size(old), size(new)), |(old, new)| (old.form, new.form));
            tally.distance.other = 1;
            tally.row(|| ["all".into(), before, after]);
        }
    }
    tally.finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use npyz::WriterBuilder;

    fn between(old: &str, new: &str, tolerance: f64) -> Option<Distance> {
        of_texts(old, new, [&[].into(), &[].into()], tolerance).0
    }

    #[test]
    fn numbers_in_text_are_numbers() {
        assert_eq!(between("x =  1.50, y=-0 nan 1D3\r\n", "x = 1.5, y=0.0 -NaN 1000\n", 0.0), None);
        let float = between("sum 1.00000012 of 7", "sum 1.00000036 of 7", 0.0).unwrap();
        assert_eq!((float.numbers, float.differing, float.ulps), (2, 1, 2));
        assert_eq!(between("0.10000000000000001", "0.10000000000000002", 0.0).unwrap().ulps, 1);
        assert_eq!(between("9007199254740992", "9007199254740993", 0.0).unwrap().absolute, 1.0);
        assert_eq!(between("crc 12e45678", "crc 98e76543", 0.0).unwrap().other, 1);
        let longer = between("1\n2\n3", "0.5\n1\n2\n3", 0.0).unwrap();
        assert_eq!((longer.differing, longer.other), (0, 1));
        assert_eq!(between("on sm_90", "on sm_91", 0.5).unwrap().other, 1);
    }

    #[test]
    fn a_tolerance_hides_no_nan_and_no_infinity() {
        assert_eq!(between("100.0", "100.00001", 1e-6), None);
        assert_eq!(between("100.0", "100.001", 1e-6).unwrap().differing, 1);
        assert_eq!(between("1.0", "nan", 0.9).unwrap().new_nans, 1);
        assert_eq!(between("1e308", "inf", 0.9).unwrap().not_finite, 1);
        assert_eq!(of_texts("1.0", "nan", [&[0].into(), &[].into()], 0.0).0.unwrap().new_nans, 1);
    }

    #[test]
    fn a_line_that_varies_hides_no_other() {
        let (distance, _) =
            of_texts("warning\ntook 3\nprice 1.5", "took 4\nprice 2.5", [&[0].into(), &[0].into()], 0.0);
        assert_eq!(distance.unwrap().rows, [["line 2", "price 1.5", "price 2.5"]]);
    }

    #[test]
    fn arrays_are_compared_in_their_own_precision() {
        let npy = |values: &[f32]| {
            let mut bytes = vec![];
            let options = npyz::WriteOptions::new().default_dtype().shape(&[values.len() as u64]);
            let mut writer = options.writer(&mut bytes).begin_nd().unwrap();
            writer.extend(values.iter().copied()).unwrap();
            writer.finish().unwrap();
            bytes
        };
        let old = npy(&[1.0, f32::from_bits(1), f32::NAN, 2.0]);
        let distance = of_data(&old, &npy(&[1.0, -f32::from_bits(2), -f32::NAN, f32::NAN]), 0.0).unwrap();
        assert_eq!((distance.numbers, distance.differing, distance.ulps, distance.new_nans), (4, 2, 3, 1));
        assert_eq!(of_data(&old, &npy(&[1.0]), 0.0).unwrap().other, 1);
        assert_eq!(of_data(&old, &old[..old.len() - 3], 0.0).unwrap().other, 1);
    }
}
