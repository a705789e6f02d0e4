//! Sums and extremes of dense rows on a CPU (dense.cl), and the gradient that is such a sum (dense_grad.cl).

use super::bounds::{Bounds, Demands};
use super::nodes::Nodes;
use super::terms::Terms;
use super::views::{FACTORS, OUT, STARTS, TERMS, space_of};
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::dtype::DType;
use crate::kernel::primitive::FAN;
use crate::kernel::program::Program;
use crate::kernel::reductions::Op;
use crate::kernel::shared::{Outcome, TIER_CACHE};
use crate::kernel::span::{
    BuildDenseLevel, CONSECUTIVE_ROWS, DenseTerms, LISTED_ROWS, ReduceDense, WEIGHT_PER_FEATURE, WEIGHT_PER_HEAD,
    WEIGHT_PER_TERM,
};
use crate::layout::grid::div_up;
use crate::layout::path::Fit;
use crate::layout::space::{Axis, Space};
use crate::layout::tuning::Tuning;
use crate::ops::primitive::tree::Strips;
use crate::runtime::call::Call;

#[derive(Clone, Copy)]
pub struct Dense<'a> {
    /// `DENSE` or `DENSE_GRAD`.
    pub programs: &'static [Program; 3],
    pub terms: Terms<'a>,
    /// The term at each place of the spans, if that is not the place itself. It is a dense list of i64.
    pub order: Option<&'a View<'a>>,
}

/// Heads come as matrices of a batch, each with its own weights. Where they lie side by side in memory, this makes
/// them columns of one matrix, so that each row is read once. The weights then have a column for each head.
fn join_heads(space: &mut Space, x: &View) {
    let Axis { extent: width, strides: columns } = space.column;
    let size = x.dtype.alignment();
    let follows_on = |heads: &Axis| {
        let shares_spans = heads.strides[STARTS] == 0 && heads.strides[STARTS + 1] == 0;
        let out_follows = width == 1 || heads.strides[OUT] == width * columns[OUT];
        shares_spans && out_follows && heads.strides[TERMS] == width * size
    };
    if let Some(number) = space.outer.iter().position(follows_on) {
        let heads = space.outer.remove(number);
        space.column.extent *= heads.extent;
        space.column.strides[OUT] = heads.strides[OUT] / width;
        space.column.strides[TERMS] = size;
        space.column.strides[FACTORS] = heads.strides[FACTORS];
    }
}

/// Storing nodes takes further launches. They pay only for a span that would keep one thread at work while the others
/// have finished, among `length` terms.
pub fn dense_demands(tuning: &Tuning, length: i64) -> Demands<'static> {
    let longest_direct = (length / (2 * tuning.threads())).min(FAN * FAN * FAN - 1);
    Demands { reduced: true, longest_direct, ..Demands::default() }
}

impl Dense<'_> {
    fn storage_type(&self) -> Option<DType> {
        self.programs[0].type_for(self.terms.stored(), self.terms.work.dtype)
    }

    pub fn fit(&self, tuning: &Tuning) -> Fit {
        let Terms { x, factors, op, work, .. } = self.terms;
        let &[.., height, width] = &*x.shape else { return Fit::No };
        let column_step = x.strides[x.rank() - 1];
        let has_mode = op.reducer().running.is_some() && self.terms.scores().is_none();
        let is_dense = width == 1 || column_step == x.dtype.alignment();
        // The kernel counts rows and columns in 32 bits.
        let is_small = height < 1 << 32 && x.count() / height.max(1) < 1 << 30;
        // It takes the total weights of a mean as one list.
        let can_weigh = work.dtype != DType::I64 && (op != Op::Mean || x.rank() == 2);
        let takes_weights =
            factors.is_none_or(|weights| can_weigh && [x.stored(), work.dtype.stored()].contains(&weights.stored()));
        let has_variant = !tuning.is_gpu() && has_mode && self.storage_type().is_some();
        Fit::when(has_variant && is_dense && is_small && takes_weights)
    }

    /// How the kernel is to find the terms, and the features that share a weight. `width` is that of one head.
    fn access(&self, space: &Space, width: i64) -> (i64, i64) {
        let whole = space.column.extent;
        let weight_step = space.column.strides[FACTORS];
        match self.terms.factors {
            None if self.order.or(self.terms.index).is_none() => (CONSECUTIVE_ROWS, whole),
            None => (LISTED_ROWS, whole),
            Some(_) if whole == width || weight_step == 0 => (WEIGHT_PER_TERM, whole),
            Some(weights) if width == 1 && weight_step == weights.dtype.size() => (WEIGHT_PER_FEATURE, whole),
            Some(_) => (WEIGHT_PER_HEAD, width),
        }
    }

    /// How many terms ahead to prefetch, where a work-item reads `columns` of each.
    fn terms_ahead(&self, tuning: &Tuning, access: i64, columns: i64) -> i64 {
        let x = self.terms.x;
        let row_bytes = columns * x.dtype.size();
        let bytes = tuning.figures.prefetched_bytes;
        match access {
            CONSECUTIVE_ROWS => (bytes / row_bytes).max(8),
            _ if tuning.tier(x.count() * x.dtype.size(), false) == TIER_CACHE => 0,
            // A row that a list names takes a cache line at least.
            _ => (bytes / row_bytes.max(64)).max(8),
        }
    }

    /// Reduces each span into its row of `out`. A weighted mean comes with the total weight of each span.
    pub fn reduce(
        &self,
        call: &mut Call,
        bounds: &Bounds,
        (out, outcome): (&View, Outcome),
        total_weights: Option<&View>,
    ) -> Result<()> {
        let Terms { x, index, factors, op, work, .. } = self.terms;
        if out.is_empty() {
            return Ok(());
        }
        let absent = View::absent(&out.shape);
        let mut space = space_of([out, x, factors.unwrap_or(&absent)], bounds, &absent);
        let width = space.column.extent;
        if factors.is_none_or(|weights| weights.stored() == x.stored()) {
            join_heads(&mut space, x);
        }
        let (access, head_width) = self.access(&space, width);
        let dtype = self.storage_type().expect("a job that fits");
        let variant = call.tuning.filled_by(self.programs, dtype, op.running_mode(), head_width);
        let pieces = space.column.extent / head_width * div_up(head_width, variant.lanes);
        let strips = Strips::of_pieces(variant, &space, pieces);

        // With nothing else to look up, the order is as good as an index.
        let (order, index) = if index.or(factors).is_none() { (None, self.order) } else { (self.order, index) };
        let terms = DenseTerms {
            x: space.data(TERMS),
            height: self.terms.height(),
            order: View::list_of(order),
            index: View::list_of(index),
            weights: space.data(FACTORS),
            length: bounds.length,
            head_width,
            access,
            ahead: self.terms_ahead(call.tuning, access, space.column.extent.min(variant.columns())),
            op: work.op(op),
        };
        let nodes = Nodes::new(call, &strips, bounds)?;
        let gate = call.gate();
        let trees = nodes.trees(&strips, bounds);
        nodes.build(call, &strips, bounds, |grid, level| BuildDenseLevel { grid, gate, terms, trees, level })?;
        let out = space.operand(OUT);
        let total_weights = View::list_of(total_weights);
        let block = |grid| ReduceDense { grid, gate, terms, trees, outcome, out, total_weights };
        // A piece costs this kernel about the same, whatever its size.
        strips.launch_at_cost(call, bounds.spans, 4 * bounds.cost_of_a_span(call.tuning), block)
    }
}
