//! A gather, and then a refused one.

#![forbid(unsafe_code)]

use rowcl::{Array, ArrayMut, Context, GatherRows, Operation};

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
    Ok(())
}
