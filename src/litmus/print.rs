//! Formats the results of a litmus test as herd7 and litmus7 print them.

use super::condition::{Proposition, Quantifier};
use super::explore::AllowedStates;
use super::test::{Location, State, Test, code_address};

/// The allowed states as herd7 prints them. Under `Witnesses`, herd7 counts executions, whereas
/// this report counts final states.
pub fn herd_report(test: &Test, allowed: &AllowedStates) -> String {
    let positive = allowed
        .states
        .iter()
        .filter(|state| test.satisfies_condition(state))
        .count() as u64;
    let negative = allowed.states.len() as u64 - positive;
    let mut lines = vec![title(test), format!("States {}", allowed.states.len())];
    // As in herd7, values that are addresses sort after plain numbers, by their variable's name.
    let name = |value: i128| Some(&test.variables[test.variable_at(value as u64)?.0].name);
    let mut states: Vec<_> = allowed.states.iter().collect();
    states.sort_by_cached_key(|state| {
        state
            .iter()
            .map(|&value| (name(value), value))
            .collect::<Vec<_>>()
    });
    lines.extend(states.into_iter().map(|state| state_text(test, state)));
    let (agreeing, others) = witnesses(test, positive, negative);
    lines.extend([
        format!(
            "{}{}",
            if allowed.has_endless_loop() {
                "Loop "
            } else {
                ""
            },
            answer(test, positive, negative)
        ),
        "Witnesses".into(),
        format!("Positive: {agreeing} Negative: {others}"),
        condition(test),
        observation(test, positive, negative),
    ]);
    lines.join("\n") + "\n\n"
}

/// The first line of herd7's report, such as `Test SB Allowed`.
pub(super) fn title(test: &Test) -> String {
    let kind = match test.quantifier {
        Quantifier::Exists => "Allowed",
        Quantifier::NotExists => "Forbidden",
        Quantifier::ForAll => "Required",
    };
    format!("Test {} {kind}", test.name)
}

/// herd7's `Ok` or `No`: whether the test's condition holds.
pub(super) fn answer(test: &Test, positive: u64, negative: u64) -> &'static str {
    if test.quantifier.holds(positive, negative) {
        "Ok"
    } else {
        "No"
    }
}

/// The two counts that herd7 prints under its heading `Witnesses`. They are swapped if the test's
/// condition is `~exists`.
pub(super) fn witnesses(test: &Test, positive: u64, negative: u64) -> (u64, u64) {
    if test.quantifier == Quantifier::NotExists {
        (negative, positive)
    } else {
        (positive, negative)
    }
}

/// herd7's `Observation` line: `Never`, `Sometimes` or `Always`. `positive` counts the results that
/// satisfy the test's proposition, and `negative` the others.
pub(super) fn observation(test: &Test, positive: u64, negative: u64) -> String {
    let frequency = match (positive, negative) {
        (0, _) => "Never",
        (_, 0) => "Always",
        _ => "Sometimes",
    };
    format!(
        "Observation {} {frequency} {positive} {negative}",
        test.name
    )
}

/// herd7's `Condition` line, which repeats the test's final condition.
pub(super) fn condition(test: &Test) -> String {
    let quantifier = match test.quantifier {
        Quantifier::Exists => "exists",
        Quantifier::NotExists => "~exists",
        Quantifier::ForAll => "forall",
    };
    let mut text = format!("Condition {quantifier} (");
    write_proposition(&mut text, test, &test.condition, false);
    text + ")"
}

/// Appends `proposition` to `text` in herd's syntax. With `in_conjunction`, an "or" gets brackets.
fn write_proposition(
    text: &mut String,
    test: &Test,
    proposition: &Proposition,
    in_conjunction: bool,
) {
    let mut write_all =
        |parts: &[Proposition], [open, between, close]: [&str; 3], in_conjunction| {
            for (index, part) in parts.iter().enumerate() {
                *text += if index == 0 { open } else { between };
                write_proposition(text, test, part, in_conjunction);
            }
            *text += close;
        };
    match proposition {
        Proposition::All(parts) if parts.is_empty() => *text += "true",
        Proposition::Any(parts) if parts.is_empty() => *text += "false",
        Proposition::All(parts) => write_all(parts, ["", " /\\ ", ""], true),
        Proposition::Any(parts) if in_conjunction => write_all(parts, ["(", " \\/ ", ")"], false),
        Proposition::Any(parts) => write_all(parts, ["", " \\/ ", ""], false),
        Proposition::Not(inner) => {
            write_all(std::slice::from_ref(inner), ["not (", "", ")"], false)
        }
        Proposition::Is(location, value) => {
            *text += &format!(
                "{}={}",
                location_text(test, *location),
                value_text(test, *value)
            )
        }
        Proposition::Same(a, b) => {
            *text += &format!("{}={}", location_text(test, *a), location_text(test, *b))
        }
    }
}

/// A final state as herd7 prints it, such as `0:x5=1; [x]=2;`.
pub(super) fn state_text(test: &Test, state: &State) -> String {
    let parts = test.shown.iter().zip(state).map(|(&location, &value)| {
        format!(
            "{}={};",
            location_text(test, location),
            value_text(test, value)
        )
    });
    parts.collect::<Vec<_>>().join(" ")
}

/// The name of `test.locations[location]` as herd7 prints it, such as `0:x5` or `[x]`.
fn location_text(test: &Test, location: usize) -> String {
    match test.locations[location] {
        Location::Register { thread, register } => format!("{thread}:x{}", register.index()),
        Location::Memory { variable, element } => match &test.variables[variable] {
            array if array.is_array => format!("{}[{element}]", array.name),
            variable => format!("[{}]", variable.name),
        },
    }
}

/// A value as herd7 prints it: by name if it is a variable's or label's address, else in decimal.
fn value_text(test: &Test, value: i128) -> String {
    let address = value as u64;
    if let Some((variable, offset)) = test.variable_at(address) {
        let name = &test.variables[variable].name;
        return if offset == 0 {
            name.clone()
        } else {
            format!("{name}+{offset}")
        };
    }
    let label = test
        .threads
        .iter()
        .enumerate()
        .find_map(|(number, thread)| {
            let (label, _) = thread
                .labels
                .iter()
                .find(|(_, statement)| code_address(number, *statement) == address)?;
            Some(format!("{number}:{label}"))
        });
    label.unwrap_or_else(|| value.to_string())
}
