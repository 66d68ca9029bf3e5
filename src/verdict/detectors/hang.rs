//! A run that the watchdog ended, or after which the CPU no longer answered.

use crate::{
    finding::{Diagnosis, Kind},
    program::Ending,
    verdict::{
        context::{Context, Detection},
        view::RunView,
    },
};

pub fn detect(run: RunView, _: &mut Context) -> Detection {
    Ok(match run.observation.ending {
        Ending::Finished | Ending::StrayTrap { .. } => None,
        Ending::Watchdog => Some(hang(run)),
        Ending::Wedged => Some(Diagnosis::new(
            Kind::Hang,
            "wedged",
            "every hart finished, and then the CPU no longer answered".to_owned(),
            run.hart_positions(),
        )),
    })
}

fn hang(run: RunView) -> Diagnosis {
    let harts = 0..run.program.harts.len();
    let position = |hart| match run.snapshot(hart) {
        Some(snapshot) => format!(
            "hart {hart} at {}",
            run.describe_location(hart, snapshot.pc)
        ),
        None => format!("hart {hart} out of reach"),
    };
    let summary = format!(
        "no end: {}",
        harts.clone().map(position).collect::<Vec<_>>().join("; ")
    );
    let details = format!("The watchdog ended the run.\n\n{}", run.hart_positions());
    let final_pcs = harts.filter_map(|hart| Some((hart, run.snapshot(hart)?.pc)));
    let diagnosis = Diagnosis::new(Kind::Hang, "hang", summary, details);
    final_pcs.fold(diagnosis, |diagnosis, (hart, pc)| {
        run.stopped_at(diagnosis, hart, pc)
    })
}
