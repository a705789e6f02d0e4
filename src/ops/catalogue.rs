//! Writes out every kernel variant, for the conformance checks to compile and tick off.

use std::collections::BTreeSet;
use std::path::Path;

use super::{mask, primitive, rows, sample, span};
use crate::program::Program;
use crate::tuning::{Profile, Tuning};
use crate::{scalars, walk};

fn programs() -> Vec<&'static Program> {
    [
        &[&scalars::PUT, &walk::COPY][..],
        primitive::PROGRAMS,
        mask::PROGRAMS,
        rows::PROGRAMS,
        sample::PROGRAMS,
        span::PROGRAMS,
    ]
    .concat()
}

#[test]
fn programs_have_distinct_names() {
    let names: BTreeSet<_> = programs().iter().map(|program| program.name).collect();
    assert_eq!(names.len(), programs().len());
}

#[test]
#[ignore = "a step of `make conformance`, not a test"]
fn write() -> std::io::Result<()> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("build/kernels");
    std::fs::create_dir_all(&folder)?;
    let mut variants = BTreeSet::new();
    for program in programs() {
        std::fs::write(folder.join(program.name).with_extension("cl"), program.source)?;
        for tuning in [Profile::Gpu, Profile::Cpu].map(Tuning::example) {
            for (&dtype, &mode) in
                program.types.iter().flat_map(|dtype| program.modes.iter().map(move |mode| (dtype, mode)))
            {
                variants.extend(
                    [false, true].map(|wide| program.variant(&tuning, dtype, mode, wide).options(&tuning) + "\n"),
                );
            }
        }
    }
    std::fs::write(folder.join("variants.txt"), variants.into_iter().collect::<String>())
}
