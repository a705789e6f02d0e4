//! Embedding bags.

use super::array::{decode, rowcl_array};
use super::context::rowcl_context;
use super::handle::{size, with};
use super::span::{SpanOptions, rowcl_span_options, x_or_outline};
use super::status::rowcl_status;
use crate::{Array, Operation, Result, SpanOrder, SpanReduce};

fn bags<'a>(x: &'a Array<'a>, index: &'a Array<'a>, offsets: &'a Array<'a>, padding: i64) -> Result<SpanReduce<'a>> {
    let padding = (padding != -1).then(|| size("padding", padding)).transpose()?;
    Ok(SpanReduce::from_offsets(x, offsets).order(SpanOrder::AscendingFromZero).index(index).padding(padding).empty(0))
}

/// Reduces bags of rows of the table `x` into `out`, which has a row for each bag.
///
/// `index` is (terms,), and names rows of `x`. `offsets` is (bags + 1,), starts at 0 and ascends: bag i has the
/// terms [offsets[i], offsets[i + 1]). Terms whose index is `padding` are left out; -1 leaves out none. An empty
/// bag gives 0. `weights` are NULL, or as in `rowcl_span_pool`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_embedding_bag(
    ctx: Option<&rowcl_context>,
    x: Option<&rowcl_array>,
    index: Option<&rowcl_array>,
    offsets: Option<&rowcl_array>,
    padding: i64,
    weights: Option<&rowcl_array>,
    out: Option<&rowcl_array>,
    options: *const rowcl_span_options,
) -> rowcl_status {
    with("embedding_bag", ctx, |_, context| {
        decode!(x, index, offsets, weights?, mut out);
        // SAFETY: the caller passes NULL or an options struct.
        let options = unsafe { SpanOptions::read(options) }?;
        options.applied_to(bags(x, index, offsets, padding)?).weights(weights).run(context, out)
    })
}

/// The gradients of `rowcl_embedding_bag`, as in `rowcl_span_pool_grad`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rowcl_embedding_bag_grad(
    ctx: Option<&rowcl_context>,
    grad: Option<&rowcl_array>,
    x: Option<&rowcl_array>,
    index: Option<&rowcl_array>,
    offsets: Option<&rowcl_array>,
    padding: i64,
    weights: Option<&rowcl_array>,
    x_grad: Option<&rowcl_array>,
    factor_grad: Option<&rowcl_array>,
    options: *const rowcl_span_options,
) -> rowcl_status {
    with("embedding_bag_grad", ctx, |_, context| {
        decode!(grad, x?, index, offsets, weights?, mut x_grad?, mut factor_grad?);
        // SAFETY: the caller passes NULL or an options struct.
        let options = unsafe { SpanOptions::read(options) }?.unscaled()?;
        let x = x_or_outline(x, x_grad.as_deref())?;
        let bags = options.applied_to(bags(&x, index, offsets, padding)?).weights(weights);
        bags.gradient(context, grad, x_grad, factor_grad)
    })
}
