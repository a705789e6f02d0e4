//! A plan in words.

use super::planner::Schedule;
use super::table::{Piece, Table, ZEROS};

const MOST_LINES: usize = 64;
const KINDS: [&str; 4] = ["block", "strided", "indexed", "zero"];

fn kind(piece: &Piece) -> &'static str {
    match piece {
        Piece { matrix: ZEROS, .. } => "zero",
        _ if !piece.is_run() => "indexed",
        Piece { flat_step: 1, row_step: 1, .. } => "block",
        _ => "strided",
    }
}

fn line(piece: &Piece) -> String {
    let from = |first: i64, step: i64| if step == 1 { first.to_string() } else { format!("{first} step {step}") };
    let (entry, row) = (from(piece.flat, piece.flat_step), from(piece.row, piece.row_step));
    let place = match (piece.is_run(), piece.matrix) {
        (true, ZEROS) => format!(" from entry {entry}"),
        (true, matrix) => format!(" from entry {entry}, matrix {matrix} from row {row}"),
        (false, ZEROS) => String::new(),
        (false, matrix) => format!(" of matrix {matrix}"),
    };
    format!("  {}: {} rows{place}\n", kind(piece), piece.len())
}

fn section(title: &str, table: &Table) -> String {
    let count = |wanted| table.pieces.iter().filter(|piece| kind(piece) == wanted).count();
    let counts = KINDS.map(|kind| format!("{} {kind}", count(kind))).join(", ");
    let lines: String = table.pieces.iter().take(MOST_LINES).map(line).collect();
    match table.pieces.len().saturating_sub(MOST_LINES) {
        0 => format!("{title}: {counts}\n{lines}"),
        more => format!("{title}: {counts}\n{lines}  and {more} more\n"),
    }
}

pub fn describe(schedule: &Schedule, matrices: usize) -> String {
    let Schedule { entries, skipped, gather, scatter, with_duplicates } = schedule;
    let duplicates = match with_duplicates {
        Some(_) => {
            "rows repeat: a scatter copy keeps the last entry of each, and other scatters reduce groups sorted here\n"
        }
        None => "",
    };
    let sections = section("gather", gather) + &section("scatter", scatter);
    format!("entries: {entries}, negative: {skipped}, matrices: {matrices}\n{sections}{duplicates}")
}
