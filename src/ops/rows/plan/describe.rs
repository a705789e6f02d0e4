//! A plan in words.

use super::itinerary::Itinerary;
use super::planner::Schedule;
use crate::kernel::rows::{Leg, ZEROS};

const MOST_LINES: usize = 64;
const KINDS: [&str; 4] = ["block", "strided", "indexed", "zero"];

fn kind(leg: &Leg) -> &'static str {
    match leg {
        Leg { matrix: ZEROS, .. } => "zero",
        _ if !leg.is_run() => "indexed",
        Leg { flat_step: 1, row_step: 1, .. } => "block",
        _ => "strided",
    }
}

fn line(leg: &Leg) -> String {
    let from = |first: i64, step: i64| if step == 1 { first.to_string() } else { format!("{first} step {step}") };
    let entry = from(leg.flat, leg.flat_step);
    let row = from(leg.row, leg.row_step);
    let place = match (leg.is_run(), leg.matrix) {
        (true, ZEROS) => format!(" from entry {entry}"),
        (true, matrix) => format!(" from entry {entry}, matrix {matrix} from row {row}"),
        (false, ZEROS) => String::new(),
        (false, matrix) => format!(" of matrix {matrix}"),
    };
    format!("  {}: {} rows{place}\n", kind(leg), leg.len())
}

fn section(title: &str, itinerary: &Itinerary) -> String {
    let count = |wanted| itinerary.legs.iter().filter(|leg| kind(leg) == wanted).count();
    let counts = KINDS.map(|kind| format!("{} {kind}", count(kind))).join(", ");
    let lines: String = itinerary.legs.iter().take(MOST_LINES).map(line).collect();
    match itinerary.legs.len().saturating_sub(MOST_LINES) {
        0 => format!("{title}: {counts}\n{lines}"),
        more => format!("{title}: {counts}\n{lines}  and {more} more\n"),
    }
}

pub fn describe(schedule: &Schedule, matrices: usize) -> String {
    let Schedule { entries, skipped, gather, scatter, with_duplicates } = schedule;
    let duplicates = match with_duplicates {
        Some(_) => {
            "rows repeat: a scatter copy keeps the last entry of each, and other scatters reduce clusters sorted here\n"
        }
        None => "",
    };
    let sections = section("gather", gather) + &section("scatter", scatter);
    format!("entries: {entries}, negative: {skipped}, matrices: {matrices}\n{sections}{duplicates}")
}
