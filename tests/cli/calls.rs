//! Right and wrong calls.

use crate::{fail, json, succeed};

#[test]
fn filters_lists_each_parameter_with_its_limits() {
    let folder = tempfile::tempdir().unwrap();
    let filters = json(folder.path(), &["filters", "--json"]);
    let bilateral = filters.as_array().unwrap().iter().find(|filter| filter["name"] == "bilateral").unwrap();
    let radius = &bilateral["parameters"][0];
    assert_eq!((&radius["name"], &radius["default"], &radius["max"]), (&"radius".into(), &5.into(), &25.into()));
    assert_eq!(bilateral["parameters"][2]["default"], "10%");
}

#[test]
fn a_misspelt_device_is_a_wrong_call_with_a_suggestion() {
    let folder = tempfile::tempdir().unwrap();
    assert!(fail(folder.path(), &["filters", "--device", "cdua"], 2).contains("did you mean 'cuda'"));
}

#[test]
fn completions_and_the_manual_cover_the_commands() {
    let folder = tempfile::tempdir().unwrap();
    assert!(succeed(folder.path(), &["completions", "bash"]).contains("--device-memory"));
    assert!(succeed(folder.path(), &["completions", "man"]).contains(".SH FILTERSCOPE APPLY"));
}
