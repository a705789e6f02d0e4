//! Whether a space suits the tight kernels of dense.cl, and how it looks to them.

use super::grid::{bits_for, div_up};
use super::path::{Fit, Path};
use super::space::Space;
use super::tuning::Tuning;
use crate::kernel::dtype::DType;
use crate::kernel::primitive::{BY_WORDS, FLAT, IN_ROW};
use crate::kernel::program::{Mode, Program, Variant};
use crate::kernel::shared::{DenseRows, IN_FLIGHT, Pieces};

const VECTOR: i64 = 16;
/// In a narrower row, neighbouring work-items would not share their sectors.
const NARROWEST_IN_ROW: i64 = 32;
/// Words that lie further apart than this many are left to the walk's bands.
const WIDEST_STEP: i64 = 8;

impl Pieces {
    /// For a work-item each. There must be fewer than 2^31.
    pub fn new(rows: i64, per_row: i64) -> Self {
        let shift = bits_for(per_row) as u32;
        let multiplier = (1u64 << (31 + shift)).div_ceil(per_row as u64) as u32;
        Self {
            count: (rows * per_row) as u32,
            per_row: per_row as u32,
            apart: per_row as u32,
            multiplier,
            shift,
            unused: 0,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Tight {
    pub pieces: Pieces,
    word: DType,
    /// `None` for vectors.
    mode: Option<Mode>,
}

impl Tight {
    /// For moving words between these views of one matrix.
    #[inline(always)] // A CPU gets no further than the first test.
    pub fn of<'a, const N: usize>(
        tuning: &Tuning,
        space: &Space<'a>,
        word: DType,
        views: [usize; N],
    ) -> Option<(Self, [DenseRows<'a>; N])> {
        let is_possible = tuning.is_gpu() && DType::WORDS.contains(&word) && space.outer.is_empty();
        if !tuning.paths.allows(Path::DenseRows, Fit::when(is_possible)) {
            return None;
        }
        // One dense row is ragged only at its ends, and keeps its vectors in the walk.
        let is_line = space.row.extent == 1 && views.iter().all(|&view| space.column.strides[view] == word.size());
        let by_words = if space.column.extent < NARROWEST_IN_ROW { FLAT } else { IN_ROW };
        let modes =
            [None, Some(by_words)].into_iter().take(if BY_WORDS.types.contains(&word) && !is_line { 2 } else { 1 });
        modes.filter_map(|mode| Self::new(space, word, mode)).find_map(|tight| {
            let rows = views.map(|view| tight.rows(space, view, word.size()));
            rows.iter().all(Option::is_some).then(|| (tight, rows.map(|rows| rows.expect("dense rows"))))
        })
    }

    fn new(space: &Space, word: DType, mode: Option<Mode>) -> Option<Self> {
        let words = mode.map_or(VECTOR / word.size(), |_| 1);
        let width = space.column.extent;
        let per_row = width / words;
        let in_row = mode.is_some_and(|mode| mode.name == IN_ROW.name);
        let apart = if in_row { div_up(per_row, IN_FLIGHT) } else { per_row };
        (width % words == 0 && (1..1 << 31).contains(&(per_row * space.row.extent))).then(|| {
            let pieces = Pieces { per_row: per_row as u32, ..Pieces::new(space.row.extent, apart) };
            Self { pieces, word, mode }
        })
    }

    fn stays_in_row(&self) -> bool {
        self.pieces.apart < self.pieces.per_row
    }

    pub fn has_vectors(&self) -> bool {
        self.mode.is_none()
    }

    /// For a view whose elements take `size` bytes.
    pub fn rows<'a>(&self, space: &Space<'a>, view: usize, size: i64) -> Option<DenseRows<'a>> {
        let operand = space.operand(view);
        let piece = self.mode.map_or(VECTOR / self.word.size(), |_| 1) * size;
        let layout = operand.layout;
        let step = operand.layout.column / size;
        let is_near = if self.has_vectors() { layout.column == size } else { step.abs() <= WIDEST_STEP };
        let fits = is_near && space.starts_rows_on(view, piece) && space.reach(view) / piece < 1 << 32;
        let numbered = if self.stays_in_row() { 0 } else { space.column.extent };
        let first = layout.offset / piece;
        let gap = (layout.row - numbered * layout.column) / piece;
        fits.then_some(DenseRows {
            data: operand.data,
            first: first as u32,
            gap: gap as u32,
            step: step as u32,
            unused: 0,
        })
    }

    /// Of a program for vectors, or of its twin for words.
    pub fn variant(&self, tuning: &Tuning, [vectors, words]: [&'static Program; 2]) -> Variant {
        match self.mode {
            Some(mode) => tuning.variant(words, self.word, mode, true),
            None if vectors.types.contains(&self.word) => tuning.variant(vectors, self.word, Mode::PLAIN, true),
            None => tuning.only(vectors),
        }
    }

    pub fn groups(&self, group_size: i64) -> i64 {
        let each = if self.stays_in_row() { 1 } else { IN_FLIGHT };
        div_up(self.pieces.count.into(), each * group_size)
    }
}
