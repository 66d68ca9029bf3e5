//! Tests how what the probe learns is merged with the profile that the user wrote.

use super::{
    MEMORY, model_of, probe,
    quirky_core::{ignore_trap, quirky},
};
use crate::{
    isa::Cause,
    probe::{Draft, ProbeError, complete},
    profile::{Modes, Paging, Profile},
};

#[tokio::test]
async fn every_line_of_the_user_stays_and_a_second_probe_adds_nothing() {
    let core = Profile::load("rocket2").unwrap();
    let text = format!(
        "# Mine.\nversion = 1\nharts = 2 # two\nchoices.tval.breakpoint = 'ZERO'\n\
         pmp = {{ regions = 8, granularity = '4B' }}\n\n# The map.\n{MEMORY}"
    )
    .replace("256K", "128K");
    let first = probe(&text, &model_of(&core)).await;
    let mut lines = first.text.lines();
    assert!(
        text.lines().all(|own| lines.any(|line| line == own)),
        "{}",
        first.text
    );
    assert!(first.disagreements.is_empty(), "{:?}", first.disagreements);
    assert_eq!(first.profile.choices.medeleg, 0xb15d);

    let second = probe(&first.text, &model_of(&core)).await;
    assert_eq!(second.text, first.text);
    assert!(second.added.is_empty() && second.disagreements.is_empty());
}

#[tokio::test]
async fn a_stated_key_is_kept_and_reported_when_the_core_differs() {
    let core = Profile::load("spike").unwrap();
    let text = format!(
        "version = 1\nharts = 4\nisa = 'rv64imac'\nmodes = 'mu'\n\
         choices = {{ mie = 0x88, reservation_bytes = '4K' }}\n{MEMORY}"
    );
    let completion = probe(&text, &model_of(&core)).await;
    let differences = completion.disagreements.iter();
    let differences: Vec<_> = differences.map(|d| (d.key, &*d.stated, &*d.core)).collect();
    assert_eq!(
        differences.iter().map(|d| d.0).collect::<Vec<_>>(),
        ["isa", "modes", "choices.mie"]
    );
    assert_eq!(differences[2], ("choices.mie", "0x88", "0xaaa"));
    // Paging would need the S-mode that the user has left out.
    assert_eq!(
        (completion.profile.modes, completion.profile.paging),
        (Modes::Mu, Paging::None)
    );
    assert!(
        completion
            .notes
            .iter()
            .any(|note| note.starts_with("paging"))
    );
    assert_eq!(completion.profile.choices.tval, core.choices.tval);
}

#[tokio::test]
async fn new_errata_join_those_of_the_base_and_of_an_inline_list() {
    let core = quirky("", |step, hart, _| {
        ignore_trap(step, hart, step.cause == Some(Cause::Breakpoint))
    });
    let inline = "errata = [{ name = 'mine', waive.kind = 'hang' }]";
    for (keys, first) in [("", "failed-sc-checks-one-byte"), (inline, "mine")] {
        let text =
            format!("version = 1\nbase = 'spike'\nisa = 'rv64imac'\nharts = 1\n{keys}\n{MEMORY}");
        let errata = probe(&text, &core).await.profile.errata;
        let names: Vec<_> = errata.iter().map(|erratum| &erratum.name).collect();
        assert_eq!(names, [first, "ebreak-does-nothing"]);
    }
}

#[tokio::test]
async fn harts_are_counted_and_too_many_are_an_error() {
    let core = Profile::load("spike32").unwrap();
    let completion = probe(&format!("version = 1\n{MEMORY}"), &model_of(&core)).await;
    assert_eq!(
        (completion.profile.harts, completion.profile.xlen()),
        (4, core.xlen())
    );

    let draft = Draft::parse(&format!("version = 1\nharts = 5\n{MEMORY}"), "core").unwrap();
    let result = complete(&draft, &model_of(&core)).await;
    assert!(matches!(result, Err(ProbeError::DoesNotBoot { harts: 5 })));
}

#[test]
fn a_profile_for_another_folder_still_names_its_sources() {
    let sources = "sources = ['rtl/cpu.v', 'pythondata_cpu_ibex:rtl']";
    let text = format!("version = 1\nlitex = {{ top = 'cpu', {sources} }}\n{MEMORY}");
    let draft = Draft::parse(&text, "/mine/core.toml").unwrap();
    let text = draft.with_absolute_paths().unwrap().document().text();
    let moved = Draft::parse(&text, "/other/core.toml").unwrap();
    let litex = moved.provisional_profile().unwrap().litex.unwrap();
    let expected = ["/mine/rtl/cpu.v", "pythondata_cpu_ibex:rtl"];
    assert_eq!(litex.sources, expected.map(std::path::PathBuf::from));
}
