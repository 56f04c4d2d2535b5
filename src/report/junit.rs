//! JUnit XML: a suite for each target and a case for each cell.

use super::{
    caveats,
    mark::{self, Mark},
    text::{clean, line},
};
use crate::{
    results::{Cell, LeftOut, Results, Ruling, Status},
    text::grouped,
};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use std::time::Duration;

pub fn junit(results: &Results) -> String {
    let mut report = Report::new(line(&format!("matrix {}", results.run.name)));
    let built = results.cells.iter().map(|cell| (&cell.target, cell_case(cell, results.outcome.rulings.get(&cell.id))));
    let left_out = results.left_out.iter().map(|left_out| (&left_out.target, left_out_case(left_out)));
    for (target, mut cases) in grouped(built.chain(left_out)) {
        for case in &mut cases {
            case.set_classname(line(target));
        }
        let mut suite = TestSuite::new(line(target));
        suite.add_test_cases(cases);
        report.add_test_suite(suite);
    }
    // A gated change or a missing shard belongs to no cell, but must not leave the report green.
    let cells_are_missing = caveats::incomplete(results) && results.run.shard.is_none();
    if cells_are_missing {
        report.add_test_suite(outcome_suite(results, NonSuccessKind::Error));
    } else if results.outcome.exit_code != 0 && report.failures + report.errors == 0 {
        report.add_test_suite(outcome_suite(results, NonSuccessKind::Failure));
    }
    report.to_string().expect("writing XML to memory cannot fail")
}

/// A suite with one failed case, which stands for the run as a whole.
fn outcome_suite(results: &Results, kind: NonSuccessKind) -> TestSuite {
    let reasons = [caveats::caveats(results), results.outcome.reasons.clone()].concat().join(" ");
    let status = with_explanation(TestCaseStatus::non_success(kind), "outcome", &reasons, "");
    let mut suite = TestSuite::new("matrix");
    suite.add_test_case(TestCase::new("outcome", status));
    suite
}

fn left_out_case(left_out: &LeftOut) -> TestCase {
    let status = with_explanation(TestCaseStatus::skipped(), "left-out", &left_out.reason, "");
    TestCase::new(line(&left_out.cell.id_of(&left_out.target)), status)
}

fn cell_case(cell: &Cell, ruling: Option<&Ruling>) -> TestCase {
    let mut case = TestCase::new(line(&cell.id), cell_status(cell, ruling));
    if let Some(build) = &cell.build {
        // Each cell of a batch holds the whole batch's time. Readers of JUnit add times up, so it is shared out.
        let seconds = build.seconds / build.batch.len().max(1) as f64;
        case.set_time(Duration::try_from_secs_f64(seconds).unwrap_or_default());
    }
    let mut remarks = mark::build_notes(cell);
    if cell.status == Status::Warn {
        remarks.extend([Mark::of(cell).meaning, mark::why(cell)]);
    }
    if !remarks.is_empty() {
        case.set_system_out(clean(&remarks.join("\n")));
    }
    case
}

fn cell_status(cell: &Cell, ruling: Option<&Ruling>) -> TestCaseStatus {
    let (kind, why) = kind_and_reason(cell);
    let (status, message) = match ruling {
        Some(Ruling::Fails) => (TestCaseStatus::non_success(NonSuccessKind::Failure), why.to_owned()),
        Some(Ruling::Incomplete) => (TestCaseStatus::non_success(NonSuccessKind::Error), why.to_owned()),
        Some(Ruling::Known) => (TestCaseStatus::skipped(), format!("In the baseline too: {why}")),
        Some(Ruling::Expected) if mark::broken(cell) => {
            (TestCaseStatus::skipped(), format!("Expected: {}", cell.expected.as_deref().unwrap_or_default()))
        }
        _ if cell.status.built() => return TestCaseStatus::success(),
        _ => (TestCaseStatus::skipped(), why.to_owned()),
    };
    with_explanation(status, &kind, &message, &details(cell))
}

/// The `type` attribute and the reason to give if the cell's case is not a success.
fn kind_and_reason(cell: &Cell) -> (String, &str) {
    // The build passed and the program did not go wrong, so what is left is that it was not run.
    if let Some(run) = &cell.run
        && cell.status == Status::Pass
        && cell.bad_run().is_none()
        && !cell.dropped_cuda()
    {
        return ("not-run".to_owned(), run.reason.as_deref().unwrap_or(mark::why(cell)));
    }
    let kind = match cell.bad_run() {
        Some(run) => run.status.to_string(),
        None if cell.dropped_cuda() => "no-cuda".to_owned(),
        None => cell.status.to_string(),
    };
    (kind, mark::why(cell))
}

fn with_explanation(mut status: TestCaseStatus, kind: &str, message: &str, details: &str) -> TestCaseStatus {
    status.set_type(line(kind)).set_message(line(message));
    if !details.is_empty() {
        status.set_description(clean(details));
    }
    status
}

fn details(cell: &Cell) -> String {
    let mut lines = vec![];
    if let Some(cause) = &cell.cause {
        lines.extend(cause.location.as_ref().map(|location| format!("At: {location}")));
        lines.extend(cause.first_error.as_ref().map(|error| format!("First message: {error}")));
        lines.extend(cause.fix.as_ref().map(|fix| format!("Fix: {fix}")));
    }
    if let Some(log) = cell.build.as_ref().and_then(|build| build.log.as_ref()) {
        lines.push(format!("Log: {log}"));
    }
    if !cell.reproduce.is_empty() {
        lines.push(format!("Reproduce: {}", cell.reproduce));
    }
    lines.extend(cell.further.iter().map(|cause| format!("Also: {}", cause.summary)));
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::{super::sample::*, *};

    #[test]
    fn each_status_has_its_element() {
        let statuses = ["pass", "warn", "fail", "mismatch", "unsupported", "error", "unavailable", "pass", "fail"];
        let mut results =
            of(statuses.iter().zip(70..).map(|(it, arch)| cell(&format!("a/13.0/gcc-13/sm_{arch}"), it)).collect());
        results.cells[7].run = run("wrong-answer", "off by 3");
        expect_failure(&mut results.cells[8], "known");
        results.outcome = crate::gate::outcome(&results, None);
        let xml = junit(&results);
        assert_eq!(
            ["<testcase ", "<failure ", "<error ", "<skipped "].map(|tag| xml.matches(tag).count()),
            [9, 3, 2, 2]
        );
        assert!(xml.contains(r#"message="off by 3" type="wrong-answer""#) && xml.contains("Expected: known"), "{xml}");
    }

    #[test]
    fn a_failed_run_is_never_green() {
        let mut results = of(vec![cell("a/13.0/gcc-13/sm_80", "pass")]);
        assert!(!junit(&results).contains("<failure"));
        results.outcome.exit_code = 1;
        results.outcome.reasons = vec!["sort is slower".into()];
        assert!(junit(&results).contains(r#"<failure message="sort is slower""#));
    }

    #[test]
    fn foreign_text_is_escaped() {
        let xml = junit(&hostile());
        assert!(
            xml.contains("&lt;script&gt;") && !xml.contains("<script") && !xml.contains(['\x1b', '\0', '\u{ffff}'])
        );
    }
}
