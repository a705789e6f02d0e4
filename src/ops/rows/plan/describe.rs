//! A plan in words.

use super::move_list::MoveList;
use super::planner::Schedule;
use crate::kernel::rows::{MoveRange, ZEROS};

const MOST_LINES: usize = 64;
const KINDS: [&str; 4] = ["block", "strided", "indexed", "zero"];

fn kind(range: &MoveRange) -> &'static str {
    match range {
        MoveRange { matrix: ZEROS, .. } => "zero",
        _ if !range.is_run() => "indexed",
        MoveRange { flat_step: 1, row_step: 1, .. } => "block",
        _ => "strided",
    }
}

fn line(range: &MoveRange) -> String {
    let from = |first: i64, step: i64| if step == 1 { first.to_string() } else { format!("{first} step {step}") };
    let entry = from(range.flat, range.flat_step);
    let row = from(range.row, range.row_step);
    let place = match (range.is_run(), range.matrix) {
        (true, ZEROS) => format!(" from entry {entry}"),
        (true, matrix) => format!(" from entry {entry}, matrix {matrix} from row {row}"),
        (false, ZEROS) => String::new(),
        (false, matrix) => format!(" of matrix {matrix}"),
    };
    format!("  {}: {} rows{place}\n", kind(range), range.len())
}

fn section(title: &str, move_list: &MoveList) -> String {
    let count = |wanted| move_list.ranges.iter().filter(|range| kind(range) == wanted).count();
    let counts = KINDS.map(|kind| format!("{} {kind}", count(kind))).join(", ");
    let lines: String = move_list.ranges.iter().take(MOST_LINES).map(line).collect();
    match move_list.ranges.len().saturating_sub(MOST_LINES) {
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
