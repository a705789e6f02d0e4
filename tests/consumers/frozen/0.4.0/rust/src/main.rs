//! A job from each family, and a gather that is refused.

#![forbid(unsafe_code)]

use rowcl::{Array, ArrayMut, Context, GatherRows, GroupReduce, MaskedSelect, Op, Operation, Permutation, Selection};

fn gather(ctx: &Context, table: &[f32], rows: &[i64]) -> rowcl::Result<Vec<f32>> {
    let mut picked = vec![0.0; rows.len()];
    GatherRows::new(&Array::from(table), &Array::from(rows)).run(ctx, &mut ArrayMut::from(&mut picked[..]))?;
    Ok(picked)
}

fn main() -> rowcl::Result<()> {
    let ctx = Context::new()?;
    for rows in [[2, 0], [2, 7]] {
        println!("{:?}", gather(&ctx, &[1.0, 2.0, 3.0], &rows).map_err(|error| error.to_string()));
    }

    let x = Array::from(&[1.0f32, 2.0, 4.0]);
    let selected = MaskedSelect::new(&x, &Array::from(&[true, false, true])).to_vec::<f32>(&ctx)?;
    assert_eq!(selected, [1.0, 4.0]);

    let means = GroupReduce::new(&x, &Array::from(&[1usize, 0, 1])).op(Op::Mean).count(2).to_vec::<f32>(&ctx)?;
    assert_eq!(means, [2.0, 2.5]);

    // A seed gives the same order on every device, and in every release.
    println!("{:?}", Permutation::new(5).seed(7).to_vec::<usize>(&ctx)?);
    Ok(())
}
