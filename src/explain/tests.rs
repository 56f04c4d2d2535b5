use super::{
    symptom::{Name, Scope, Symptom},
    *,
};
use crate::results::{Cell, ChangeKind, Coordinates, Diagnostic, Status};

/// From `13.0/gcc-13/sm_80`.
pub fn cell(place: &str, status: Status) -> Cell {
    let parts: Vec<_> = place.split('/').collect();
    let at = Coordinates::new(
        parts[0].parse().unwrap(),
        parts[1].parse().unwrap(),
        parts[2].parse().unwrap(),
        Default::default(),
        None,
    );
    Cell::new(&at, "t", status)
}

#[test]
fn one_symptom_in_three_compilers_words() {
    let name = |scope, name: &str| Symptom::MissingName(Name { scope, name: name.into() });
    let table = [
        (
            name(Scope::Namespace("cub".into()), "Max"),
            [
                "namespace \"cub\" has no member \"Max\"",
                "'Max' is not a member of 'cub'",
                "no member named 'Max' in namespace 'cub'",
            ],
        ),
        (
            name(Scope::Class("Prop".into()), "rate"),
            [
                "class \"Prop\" has no member \"rate\"",
                "'struct Prop' has no member named 'rate'",
                "no member named 'rate' in 'Prop'",
            ],
        ),
        (
            name(Scope::Global, "f"),
            ["identifier \"f\" is undefined", "'f' was not declared in this scope", "use of undeclared identifier 'f'"],
        ),
        (
            Symptom::MissingHeader("a/b.h".into()),
            ["cannot open source file \"a/b.h\"", "a/b.h: No such file or directory", "'a/b.h' file not found"],
        ),
        (
            Symptom::Deprecated("old".into()),
            [
                "function \"ns::old\" (declared at line 3) was declared deprecated",
                "'template<class T> int ns::old(T)' is deprecated [-Wx]",
                "'old<int>' is deprecated: no",
            ],
        ),
    ];
    for (symptom, messages) in table {
        for message in messages {
            assert_eq!(
                Symptom::read(&Diagnostic { message: message.into(), ..Diagnostic::default() }),
                symptom,
                "{message}"
            );
        }
    }
}

#[test]
fn neighbours_differ_in_one_ordered_axis_and_are_adjacent() {
    let places = [
        "13.2/gcc-9/sm_80",
        "12.9/gcc-9/sm_80",
        "12.10/gcc-9/sm_80",
        "12.9/gcc-13/sm_80",
        "12.9/clang-19/sm_80",
        "12.9/gcc-9/sm_90",
    ];
    let cells = places.map(|place| cell(place, Status::Pass));
    let pairs: Vec<_> = neighbours::pairs(&cells)
        .into_iter()
        .map(|(from, to, axis)| format!("{} {}", axis.value(from), axis.value(to)))
        .collect();
    assert_eq!(pairs, ["CUDA 12.9 CUDA 12.10", "CUDA 12.10 CUDA 13.2", "gcc-9 gcc-13"]);
}

#[test]
fn results_of_a_later_release_keep_their_unknown_kinds() {
    let place = r#""toolkit": "13.0", "compiler": "gcc-13", "arch": "sm_80""#;
    let text = format!(
        r#"{{ "schema": 1, "novel": 1, "cells": [{{ {place}, "target": "t", "status": "fail", "novel": 1, "cause": {{ "kind": "cosmic-ray", "summary": "s" }} }}],
        "changes": [{{ "from": {{ {place} }}, "to": {{ {place} }}, "target": null, "kind": "mood", "summary": "s" }}] }}"#
    );
    let mut results = Results::parse(text.as_bytes()).unwrap();
    interpret(&mut results);
    assert_eq!(
        (results.findings[0].cause.kind.to_string(), &results.changes[0].kind),
        ("cosmic-ray".into(), &ChangeKind::Other("mood".into()))
    );
    assert_eq!(Results::parse(&serde_json::to_vec(&results).unwrap()).unwrap(), results);
    assert!(Results::parse(br#"{ "schema": 2 }"#).unwrap_err().to_string().contains("upgrade"));
}

#[test]
fn a_step_that_also_changes_the_distro_says_so_once() {
    use crate::report::sample;
    let cells = [("a", "12.4", "pass"), ("a", "13.0", "fail")].map(|(target, toolkit, status)| Cell {
        toolchain: Some(toolkit.into()),
        cause: None,
        ..sample::cell(&format!("{target}/{toolkit}/gcc-13/sm_80"), status)
    });
    let mut results = Results { cells: cells.into(), ..Results::default() };
    for (toolkit, distro, arch) in [("12.4", "ubuntu22.04", "sm_52"), ("13.0", "ubuntu24.04", "sm_75")] {
        let toolchain = serde_json::json!({ "toolkit": toolkit, "compiler": "gcc-13", "toolkit_origin": "", "compiler_origin": "",
            "distro": distro, "fingerprint": { "default_arch": arch } });
        results.toolchains.insert(toolkit.into(), serde_json::from_value(toolchain).unwrap());
    }
    interpret(&mut results);
    interpret(&mut results);
    for summary in [&results.findings[0].cause.summary, &results.changes[0].summary] {
        assert_eq!(summary.matches("changes the distro, from ubuntu22.04 to ubuntu24.04").count(), 1, "{summary}");
    }
}

#[test]
fn an_error_that_follows_from_another_is_no_break() {
    let errors = [
        (2, "cub::Gone<int> it(0);", "namespace \"cub\" has no member \"Gone\""),
        (2, "cub::Gone<int> it(0);", "type name is not allowed"),
        (3, "use(it, cub::Sum());", "identifier \"it\" is undefined"),
        (3, "use(it, cub::Sum());", "namespace \"cub\" has no member \"Sum\""),
        (4, "other(it);", "no instance of function template \"other\" matches the argument list"),
        (7, "cudaMemAdvise(p, n, a,", "no suitable constructor exists to convert from \"int\" to \"cudaMemLocation\""),
        (8, "device);", "too few arguments in function call"),
        (20, "uint8_t byte;", "identifier \"uint8_t\" is undefined"),
    ];
    let errors = errors.map(|(line, code, message)| {
        let at = Some(crate::results::Location { file: "k.cu".into(), line });
        let (unit, code, message) = (Some("k.cu".into()), code.into(), message.into());
        Diagnostic { error: true, user: at.clone(), at, unit, code, message, ..Diagnostic::default() }
    });
    assert_eq!(breaks::independent(&errors), [0, 3, 5, 7].map(|place| &errors[place]));
}
