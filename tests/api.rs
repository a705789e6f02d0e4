//! The safe API, where the C suite and the Python tests cannot reach it: what safe code can and cannot do.

#![forbid(unsafe_code)]

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rowcl::*;

const TYPES: [DType; 8] =
    [DType::Bool, DType::U8, DType::I32, DType::I64, DType::F16, DType::F32, DType::F64, DType::C64];
const GUARD: u64 = 0xa5a5_a5a5_a5a5_a5a5;

/// What a `Layout` borrows.
#[derive(Debug)]
struct Described {
    dtype: DType,
    shape: Vec<usize>,
    strides: Option<Vec<isize>>,
    byte_offset: isize,
}

impl Described {
    fn layout(&self) -> Layout<'_> {
        let layout = Layout::new(self.dtype, &self.shape).byte_offset(self.byte_offset);
        self.strides.as_ref().map_or(layout, |strides| layout.strides(strides))
    }

    /// Whether every element lies within that many bytes, by arithmetic that cannot overflow.
    fn fits(&self, bytes: usize) -> bool {
        let size = self.dtype.bytes() as f64;
        let mut dense = size;
        let [mut low, mut high] = [self.byte_offset as f64; 2];
        for (axis, &extent) in self.shape.iter().enumerate().rev() {
            let stride = self.strides.as_ref().map_or(dense, |strides| strides[axis] as f64 * size);
            dense *= extent as f64;
            *(if stride < 0.0 { &mut low } else { &mut high }) += stride * (extent as f64 - 1.0);
        }
        self.shape.contains(&0) || (low >= 0.0 && high + size <= bytes as f64)
    }
}

fn small_or_wild() -> impl Strategy<Value = isize> {
    prop_oneof![12 => -1isize..5, 1 => prop::sample::select(&[isize::MIN, isize::MAX, 1 << 61, -1 << 40][..])]
}

fn described() -> impl Strategy<Value = Described> {
    let axes = prop_oneof![12 => 0usize..4, 1 => 7usize..11];
    let axes = axes.prop_flat_map(|rank| prop::collection::vec((small_or_wild(), small_or_wild()), rank));
    (prop::sample::select(&TYPES[..]), axes, any::<bool>(), small_or_wild()).prop_map(
        |(dtype, axes, is_dense, offset)| {
            let (shape, strides) = axes.iter().map(|&(extent, stride)| (extent.unsigned_abs(), stride)).unzip();
            Described { dtype, shape, strides: (!is_dense).then_some(strides), byte_offset: offset.saturating_mul(24) }
        },
    )
}

fn small(rank: std::ops::Range<usize>) -> impl Strategy<Value = (DType, Vec<usize>)> {
    (prop::sample::select(&TYPES[..]), prop::collection::vec(0usize..4, rank))
}

/// Runs it into the output that it describes, and into one of any other shape. It may fail, but only with an error.
fn attempt(ctx: &Context, operation: impl Operation, other: &(DType, Vec<usize>)) {
    let own = operation.output().ok().filter(|(shape, _)| shape.iter().product::<usize>() <= 2048);
    let own = own.map(|(shape, dtype)| (dtype, shape.to_vec()));
    for (dtype, shape) in own.iter().chain([other]) {
        let mut memory = vec![GUARD; 4097];
        let mut out = ArrayMut::with_layout(&mut memory[..4096], Layout::new(*dtype, shape)).unwrap();
        let outcome = operation.run(ctx, &mut out);
        let written = (shape.iter().product::<usize>() * dtype.bytes()).div_ceil(8);
        let untouched = if outcome.is_ok() { written } else { 0 };
        assert!(memory[untouched..].iter().all(|&word| word == GUARD), "{outcome:?}");
        assert_ne!(outcome.err().map(|error| error.kind()), Some(ErrorKind::Internal));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 3000, ..Default::default() })]

    #[test]
    fn a_view_is_made_only_within_its_slice(described in described()) {
        let mut memory = [0u64; 32];
        let is_readable = Array::with_layout(&memory, described.layout()).is_ok();
        let is_writable = ArrayMut::with_layout(&mut memory, described.layout()).is_ok();
        prop_assert!(!(is_readable || is_writable) || described.fits(256));
        let is_modest = described.shape.len() <= MAX_RANK && described.shape.iter().all(|&extent| (1..5).contains(&extent));
        prop_assert!(is_readable || !is_modest || !described.fits(256));
    }

    #[test]
    fn arguments_of_any_shape_and_type_give_a_result_or_an_error(
        arrays in [small(0..4), small(0..3), small(0..3)],
        other in small(0..4),
        axis in small_or_wild(),
        size in small_or_wild().prop_map(isize::unsigned_abs),
        op in prop::sample::select(&[Op::Copy, Op::Sum, Op::Max, Op::Mean, Op::Std, Op::Mul][..]),
    ) {
        let ctx = &Context::new().unwrap();
        let zeros = [0u64; 64];
        let [x, a, b] = &arrays.each_ref().map(|(dtype, shape)| Array::with_layout(&zeros, Layout::new(*dtype, shape)).unwrap());
        attempt(ctx, Where::new(a, x, b), &other);
        attempt(ctx, GatherRows::new(x, a).axis(axis).op(op), &other);
        attempt(ctx, TakeAlongAxis::new(x, a, axis), &other);
        attempt(ctx, SpanReduce::new(x, a, b).axis(axis).op(op), &other);
        attempt(ctx, SpanReduce::from_offsets(x, a).weights(b).op(op), &other);
        attempt(ctx, AllSpans::new(x, size).axis(axis).op(op).lengths(a), &other);
        attempt(ctx, SpanSoftmax::new(x, a, b).axis(axis), &other);
        attempt(ctx, GroupReduce::new(x, a).axis(axis).op(op).count(size), &other);
        attempt(ctx, GroupSoftmax::new(x, a).axis(axis), &other);
        attempt(ctx, AllSpans::new(x, size).min_width(axis.unsigned_abs()).op(op).padded(true), &other);
        attempt(ctx, Choice::new(axis as u64, size).replace(op == Op::Sum), &other);
        attempt(ctx, Choice::new(axis as u64, size).weights(a).replace(op == Op::Sum), &other);
        attempt(ctx, Permutation::new(axis as u64).rows(size), &other);
        attempt(ctx, SpanChoice::new(a, b, size), &other);
        attempt(ctx, SampleLogits::new(x), &other);
        attempt(ctx, FilterLogits::new(x, Filters::default()), &other);
    }
}

#[test]
fn an_error_names_its_argument_and_position() {
    let [table, index] = [Array::from(&[1.0f32, 2.0]), Array::from_slice(&[0i64, 1, 7, 0], [2, 2]).unwrap()];
    let mut picked = [0.0f32; 4];
    let out = &mut ArrayMut::from_slice(&mut picked, [2, 2]).unwrap();
    let error = GatherRows::new(&table, &index).run(&Context::new().unwrap(), out).unwrap_err();
    assert_eq!(
        (error.kind(), error.argument(), error.position()),
        (ErrorKind::Index, Some("index"), Some(&[1, 0][..]))
    );
}

#[test]
fn a_view_of_a_buffer_keeps_it_and_its_context_alive() {
    let ctx = Context::new().unwrap();
    let table = Buffer::from_slice(&ctx, &[1.0f32, 2.0, 3.0]).unwrap();
    let view = Array::from_buffer(&table, Layout::new(DType::F32, &[3])).unwrap();
    drop(table);
    let _reused = Buffer::from_slice(&ctx, &[0.0f32; 3]).unwrap();
    let mut picked = [0.0f32; 2];
    GatherRows::new(&view, &Array::from(&[2u8, 0])).run(&ctx, &mut ArrayMut::from(&mut picked)).unwrap();
    assert_eq!(picked, [3.0, 1.0]);
}

#[test]
fn threads_share_a_context_and_its_handles() {
    let ctx = Context::new().unwrap();
    let groups = Groups::new(&ctx, &Array::from(&[1i32, 0, 1]), None, Negative::Error).unwrap();
    let x = Array::from(&[1.0f32, 2.0, 4.0]);
    let mut sums = [[0.0f32; 2]; 4];
    std::thread::scope(|scope| {
        for own in &mut sums {
            scope.spawn(|| GroupReduce::new(&x, &groups).run(&ctx, &mut ArrayMut::from(own)).unwrap());
        }
    });
    assert_eq!(sums, [[2.0, 5.0]; 4]);
}
