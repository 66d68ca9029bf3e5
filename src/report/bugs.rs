//! The table of the bug benchmark.

use std::{fmt::Write, time::Duration};

use indicatif::HumanCount;
use serde_json::{Value, json};

use crate::{
    backend::KnownFault,
    campaign::{Catch, Method},
};

pub struct BugRow {
    pub fault: KnownFault,
    /// For each seed. `None` where the time ran out.
    pub catches: Vec<Option<Catch>>,
}

/// The median and the worst. `None` where that one was not found.
type Spread = [Option<f64>; 2];

impl BugRow {
    fn spread(&self, measure: impl Fn(Catch) -> Option<f64>) -> Spread {
        let value = |catch: &Option<Catch>| catch.and_then(&measure).unwrap_or(f64::INFINITY);
        let mut values: Vec<_> = self.catches.iter().map(value).collect();
        [super::median(&mut values), values[values.len() - 1]]
            .map(|value| value.is_finite().then_some(value))
    }

    fn seconds(&self) -> Spread {
        self.spread(|catch| Some(catch.seconds))
    }

    fn instructions(&self) -> Spread {
        self.spread(|catch| Some(catch.instructions? as f64))
    }

    fn found(&self) -> usize {
        self.catches.iter().flatten().count()
    }
}

/// Over all campaigns, of which one that found nothing counts as the whole time.
fn geometric_mean(rows: &[BugRow], limit: Duration) -> f64 {
    let catches = rows.iter().flat_map(|row| &row.catches);
    let seconds = catches.map(|catch| catch.map_or(limit.as_secs_f64(), |c| c.seconds));
    (seconds.clone().map(f64::ln).sum::<f64>() / seconds.count() as f64).exp()
}

pub fn bugs_text(rows: &[BugRow], limit: Duration) -> String {
    let mut text = format!(
        "{:24}{:21}{:6}{:>7}{:>19}{:>26}\n{:>68}{:>9}{:>13}{:>13}\n",
        "fault",
        "area",
        "rare",
        "found",
        "seconds",
        "instructions",
        "median",
        "worst",
        "median",
        "worst"
    );
    let over = format!(">{}", limit.as_secs_f64());
    for row in rows {
        let KnownFault {
            name, area, rare, ..
        } = row.fault;
        let rare = if rare { "yes" } else { "no" };
        let found = format!("{}/{}", row.found(), row.catches.len());
        let [median, worst] = row
            .seconds()
            .map(|s| s.map_or(over.clone(), |s| format!("{s:.2}")));
        let count = |n: Option<f64>| n.map_or("-".to_owned(), |n| HumanCount(n as u64).to_string());
        let [usual, most] = row.instructions().map(count);
        let _ = writeln!(
            text,
            "{name:24}{area:21}{rare:6}{found:>7}{median:>10}{worst:>9}{usual:>13}{most:>13}"
        );
    }
    let found: usize = rows.iter().map(BugRow::found).sum();
    let all: usize = rows.iter().map(|row| row.catches.len()).sum();
    let mean = geometric_mean(rows, limit);
    text + &format!(
        "{found} of {all} campaigns found their fault. The geometric mean is {mean:.2} s.\n"
    )
}

pub fn bugs_json(rows: &[BugRow], method: Method, limit: Duration) -> Value {
    let faults = rows.iter().map(|row| {
        let ([median, worst], [usual, most]) = (row.seconds(), row.instructions());
        let catches = row.catches.iter();
        json!({
            "name": row.fault.name,
            "area": row.fault.area,
            "rare": row.fault.rare,
            "seeds": row.catches.len(),
            "found": row.found(),
            "median_seconds": median,
            "worst_seconds": worst,
            "median_instructions": usual.map(|count| count as u64),
            "worst_instructions": most.map(|count| count as u64),
            "seconds": Vec::from_iter(catches.map(|catch| catch.map(|catch| catch.seconds))),
            "cycles": Vec::from_iter(row.catches.iter().map(|&catch| catch?.cycles)),
        })
    });
    json!({
        "method": method,
        "time_limit_seconds": limit.as_secs_f64(),
        "geometric_mean_seconds": geometric_mean(rows, limit),
        "faults": Vec::from_iter(faults),
    })
}
