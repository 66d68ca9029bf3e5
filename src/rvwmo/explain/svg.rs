//! Draws a forbidden execution as an SVG picture: a column of events for each hart, and arrows for
//! the cycle that forbids it.

use std::collections::BTreeSet;

use super::explanation::{Explanation, OriginLookup};
use super::order::{ProofStep, Reason};
use super::proof::Proof;
use super::text::{Row, access_name};

/// The width of a character. All sizes here are in pixels, for a 13-pixel monospaced font.
const CHARACTER_WIDTH: f64 = 7.9;
/// The distance in pixels between two lines of text.
const LINE_HEIGHT: f64 = 18.0;
/// The empty border around the picture, in pixels.
const MARGIN: f64 = 20.0;
/// The height in pixels of the box that shows one event.
const BOX_HEIGHT: f64 = 46.0;
/// The distance in pixels from the top of one event's box to the top of the next.
const ROW_PITCH: f64 = 100.0;
/// The room for arrows between two columns.
const COLUMN_GAP: f64 = 230.0;
/// The room for arrows left of the first column, and right of the last.
const GUTTER: f64 = 70.0;

/// The picture's CSS style sheet.
const STYLE: &str = "text{font:13px monospace;fill:#1b1b1b;white-space:pre}.head{font-weight:bold}\
    .box{fill:#f3f5f9;stroke:#5b6578}.quiet{fill:#fff;stroke:#aab;stroke-dasharray:3 3}\
    path{fill:none;stroke-width:1.8}path.cycle{stroke:#b3261e}\
    path.support{stroke:#667;stroke-dasharray:6 4}\
    text.cycle,text.support{stroke:#fff;stroke-width:5;paint-order:stroke}\
    text.cycle{fill:#b3261e}text.support{fill:#556}";

/// The top left corner of a box.
#[derive(Clone, Copy, Default)]
struct Position {
    x: f64,
    y: f64,
}

impl Explanation {
    /// The explanation as an SVG picture: a column of events for each hart, and the cycle in
    /// arrows. `label` gives each event's trace line or instruction.
    pub fn svg(&self, label: OriginLookup) -> String {
        let rows = self.rows(label);
        let title = |row: &Row| {
            row.access.map_or(row.label.clone(), |access| {
                format!("{}: {}", access_name(access), row.label)
            })
        };
        let box_width = rows
            .iter()
            .map(|row| width_of(&title(row)).max(width_of(&row.effect)))
            .fold(0.0, f64::max)
            + 20.0;
        let mut body = String::new();
        let mut positions = vec![Position::default(); self.accesses.len()];
        let (mut right, mut bottom) = (0.0, MARGIN + 2.0 * LINE_HEIGHT);
        for (column, rows) in rows.chunk_by(|a, b| a.hart == b.hart).enumerate() {
            let x = MARGIN + GUTTER + column as f64 * (box_width + COLUMN_GAP);
            body += &text(
                x,
                MARGIN + 3.0 * LINE_HEIGHT,
                "head",
                &format!("hart {}", rows[0].hart),
            );
            for (index, row) in rows.iter().enumerate() {
                let y = MARGIN + 3.6 * LINE_HEIGHT + index as f64 * ROW_PITCH;
                let class = if row.access.is_some() { "box" } else { "quiet" };
                body += &format!(
                    r#"<rect class="{class}" x="{x:.0}" y="{y:.0}" width="{box_width:.0}" height="{BOX_HEIGHT}" rx="5"/>"#
                );
                body += &text(x + 10.0, y + LINE_HEIGHT, "head", &title(row));
                body += &text(x + 10.0, y + 2.0 * LINE_HEIGHT, "", &row.effect);
                if let Some(access) = row.access {
                    positions[access] = Position { x, y };
                }
                (right, bottom) = (x + box_width, f64::max(bottom, y + BOX_HEIGHT));
            }
        }
        let arrows = arrows(self.first_cycle());
        let (paths, labels): (String, String) = arrows
            .iter()
            .map(|&(step, class)| arrow(step, class, &positions, box_width))
            .unzip();
        body += &(paths + &labels);

        let mut notes = self.memory_lines();
        if matches!(self.proof, Proof::Cases(_)) {
            notes.push("The arrows show the first case only. The text has them all.".into());
        }
        if arrows.iter().any(|&(_, class)| class == "support") {
            notes.push("Dashed arrows give the order of stores that the cycle rests on.".into());
        }
        let heading = self.heading();
        body += &text(MARGIN, MARGIN + LINE_HEIGHT / 2.0, "head", &heading);
        for (line, note) in notes.iter().enumerate() {
            body += &text(MARGIN, bottom + (line + 2) as f64 * LINE_HEIGHT, "", note);
        }
        let width = notes
            .iter()
            .chain([&heading])
            .map(|line| width_of(line))
            .fold(right + GUTTER, f64::max)
            + 2.0 * MARGIN;
        let height = bottom + (notes.len() + 1) as f64 * LINE_HEIGHT + MARGIN;
        let marker = |class, colour| {
            format!(
                r#"<marker id="{class}" viewBox="0 0 10 10" refX="9" refY="5" markerWidth="6" markerHeight="6" orient="auto"><polygon points="0,0 10,5 0,10" fill="{colour}"/></marker>"#
            )
        };
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width:.0}\" height=\"{height:.0}\" viewBox=\"0 0 {width:.0} {height:.0}\">\n\
             <title>{}</title>\n<style>{STYLE}</style>\n<defs>{}{}</defs>\n\
             <rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{body}</svg>\n",
            escape(&heading),
            marker("cycle", "#b3261e"),
            marker("support", "#667"),
        )
    }
}

/// The cycle's edges and then the edges that support them, each once and with its CSS class.
fn arrows(cycle: &[ProofStep]) -> Vec<(&ProofStep, &'static str)> {
    let mut arrows: Vec<_> = cycle.iter().map(|step| (step, "cycle")).collect();
    let mut drawn: BTreeSet<_> = cycle.iter().map(|step| (step.from, step.to)).collect();
    let mut next = 0;
    while let Some(&(step, _)) = arrows.get(next) {
        let new = step
            .support
            .iter()
            .filter(|step| drawn.insert((step.from, step.to)));
        arrows.extend(new.map(|step| (step, "support")));
        next += 1;
    }
    arrows
}

/// The SVG of an edge's arrow, and of its label.
fn arrow(
    step: &ProofStep,
    class: &str,
    positions: &[Position],
    box_width: f64,
) -> (String, String) {
    let (from, to) = (positions[step.from], positions[step.to]);
    let label = match step.reason {
        Reason::Rule(rule) => rule.to_string(),
        reason => reason.name().into(),
    };
    // An arrow leaves a box low on its side and arrives high, so that two arrows between the same
    // boxes stay apart.
    let (leave, arrive) = (from.y + BOX_HEIGHT * 0.75, to.y + BOX_HEIGHT * 0.25);
    let (points, at) = if from.x != to.x {
        let (start, end, pull) = if from.x < to.x {
            (from.x + box_width, to.x, 1.0)
        } else {
            (from.x, to.x + box_width, -1.0)
        };
        let (near, far) = (
            start + pull * COLUMN_GAP * 0.4,
            end - pull * COLUMN_GAP * 0.4,
        );
        let y = leave
            + (arrive - leave) * 0.15 * COLUMN_GAP / (end - start).abs()
            + if arrive > leave { -4.0 } else { 12.0 };
        (
            [(start, leave), (near, leave), (far, arrive), (end, arrive)],
            (start + pull * COLUMN_GAP * 0.3 - width_of(&label) / 2.0, y),
        )
    } else if (to.y - from.y - ROW_PITCH).abs() < 1.0 {
        let (x, start) = (from.x + 30.0, from.y + BOX_HEIGHT);
        (
            [(x, start), (x, start), (x, start), (x, to.y)],
            (x + 10.0, start + 24.0),
        )
    } else {
        // Curve around the boxes in between: downwards on the left, upwards on the right.
        let (x, out, at) = if from.y < to.y {
            (
                from.x,
                -GUTTER,
                (from.x - GUTTER / 2.0, from.y + BOX_HEIGHT + 42.0),
            )
        } else {
            (
                from.x + box_width,
                GUTTER,
                (
                    from.x + box_width + GUTTER / 2.0 - width_of(&label),
                    from.y - 14.0,
                ),
            )
        };
        (
            [(x, leave), (x + out, leave), (x + out, arrive), (x, arrive)],
            at,
        )
    };
    let [start, near, far, end] = points.map(|(x, y)| format!("{x:.0},{y:.0}"));
    let path = format!(
        "<path class=\"{class}\" d=\"M{start} C{near} {far} {end}\" marker-end=\"url(#{class})\"/>\n"
    );
    (path, text(at.0, at.1, class, &label))
}

/// The width in pixels of `text` in the picture's monospaced font.
fn width_of(text: &str) -> f64 {
    text.chars().count() as f64 * CHARACTER_WIDTH
}

/// An SVG `<text>` element at (`x`, `y`), with the CSS class `class`.
fn text(x: f64, y: f64, class: &str, content: &str) -> String {
    format!(
        "<text class=\"{class}\" x=\"{x:.0}\" y=\"{y:.0}\">{}</text>\n",
        escape(content)
    )
}

/// Escapes `text` for XML. Control characters become spaces, since XML cannot hold most of them.
fn escape(text: &str) -> String {
    text.replace(char::is_control, " ")
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}
