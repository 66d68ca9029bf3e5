//! Fuzzes the loading of stored findings and campaigns. Random bytes would only test the JSON parser,
//! so the input is a list of edits to the fixtures.

use std::{fs, path::Path, sync::LazyLock};

use serde_json::{Value, json};

use super::fuzz_input::FuzzInput;
use crate::{
    backend::{Snapshots, model::Model},
    campaign::{Account, Merged},
    finding::StoredFinding,
    generate::Generator,
    program::{RerunFilter, elf, listing},
    report,
    verdict::Judge,
};

/// The cap on a replayed image's `length` field. The model's watchdog limit grows with `length`, so
/// the cap keeps a hung run short.
const MAX_IMAGE_LENGTH: u64 = 100;

/// The JSON that the fuzzer edits: a `finding.json`, its `program.json`, and a campaign's file.
static FIXTURES: LazyLock<[Value; 3]> = LazyLock::new(|| {
    [
        include_str!("../../tests/fixtures/finding-v1/finding.json"),
        include_str!("../../tests/fixtures/finding-v1/program.json"),
        include_str!("../../tests/fixtures/campaign-v1/campaign-1.json"),
    ]
    .map(|text| serde_json::from_str(text).unwrap())
});

/// The fuzz target for stored files. Edits a finding as `bytes` dictate, and replays and
/// regenerates it; or edits a campaign, and merges and reports it.
pub fn stored(bytes: &[u8]) {
    let (mut input, folder) = (FuzzInput::new(bytes), tempfile::tempdir().unwrap());
    let (names, mut values) = match input.below(2) {
        0 => (
            &["finding.json", "program.json"][..],
            FIXTURES[..2].to_vec(),
        ),
        _ => (&["campaign.json"][..], FIXTURES[2..].to_vec()),
    };
    while !input.is_empty() {
        edit(input.pick(&mut values).unwrap(), &mut input);
    }
    for (name, value) in names.iter().zip(values) {
        fs::write(folder.path().join(name), value.to_string()).unwrap();
    }
    match names {
        [name] => report_campaign(&folder.path().join(name)),
        _ => replay_finding(folder.path()),
    }
}

/// Makes one change, which `input` chooses, somewhere inside a JSON value.
fn edit(value: &mut Value, input: &mut FuzzInput) {
    let (depth, choice) = (input.below(16), input.below(4));
    match value {
        Value::Object(fields) if depth > 0 => {
            let index = input.below(fields.len());
            if let Some(field) = fields.values_mut().nth(index) {
                edit(field, input);
            }
        }
        Value::Array(items) if depth > 2 => {
            if let Some(item) = input.pick(items) {
                edit(item, input);
            }
        }
        Value::Object(fields) => {
            let (index, key) = (input.below(fields.len()), input.mutate(0).to_string());
            let old = fields.keys().nth(index).cloned().unwrap_or_default();
            if let Some(field) = fields.remove(&old).filter(|_| choice == 0) {
                fields.insert(key, field);
            }
        }
        Value::Array(items) => match choice {
            0 => items.truncate(input.below(items.len())),
            1 => items.reverse(),
            _ => {
                let copy = input.pick(items).cloned();
                items.extend(copy);
            }
        },
        Value::Number(number) if number.is_f64() => *value = json!(f64::from_bits(input.number(8))),
        Value::Number(number) => *value = json!(input.mutate(number.as_u64().unwrap_or(0))),
        Value::Bool(flag) => *flag = !*flag,
        Value::String(text) if choice > 0 && text.is_ascii() => {
            let at = input.below(text.len()) / 2 * 2;
            let end = text.len().min(at + 2 * input.below(9));
            text.replace_range(at..end, &hex::encode(input.bytes(4)));
        }
        _ => {
            let length = input.below(64);
            let text = String::from_utf8_lossy(input.bytes(length));
            *value = serde_json::from_str(&text).unwrap_or(json!(text));
        }
    }
}

fn replay_finding(folder: &Path) {
    let Ok(StoredFinding {
        record,
        mut program,
    }) = StoredFinding::load(folder)
    else {
        return;
    };
    let profile = &record.setup.soc;
    listing::whole(&program);
    RerunFilter::new(&program).blank_observation(&program);
    let _ = elf::export(&program.image, profile, record.timing_seed);
    if let Ok(generator) = Generator::new(profile) {
        generator.record(&program);
    }
    program.image.length = program.image.length.min(MAX_IMAGE_LENGTH);
    let snapshots = match record.block_snapshots {
        true => Snapshots::Block,
        false => Snapshots::End,
    };
    let observation = Model::new(profile).run(&program.image, record.timing_seed, snapshots);
    let _ = Judge::new(profile.memory_model).judge(&program, &observation);
}

/// Merges the campaign in `file` with a copy of itself, and renders each kind of report.
fn report_campaign(file: &Path) {
    let copy = file.with_extension("copy");
    fs::copy(file, &copy).unwrap();
    let Ok(merged) = Merged::load(&[file.to_owned(), copy]) else {
        return;
    };
    let account = Account::new(merged);
    report::page(&account);
    report::campaign_junit(&account);
    report::summary_json(&account, None);
    report::summary_text(&account);
}
