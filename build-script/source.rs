//! Joins a program's files into one text, since OpenCL runtimes have no folder to include from.

use std::collections::HashSet;
use std::{fs, io};

use crate::kernel::declare::Type;
use crate::kernel::program::Program;
use crate::opencl_c;

/// How every kernel's first line ends.
const SIGNATURE: &str = " *p, long group) {";

pub struct Source {
    pub program: &'static Program,
    /// As it is written, which is how the built-in device takes it.
    pub text: String,
    pub kernels: Vec<Kernel>,
}

pub struct Kernel {
    pub name: String,
    pub block: &'static Type,
    pub block_size: usize,
}

impl Source {
    pub fn assemble(program: &'static Program) -> io::Result<Self> {
        let (mut body, mut included) = (String::new(), HashSet::new());
        for file in ["prelude.cl", program.file] {
            include(file, &mut included, &mut body)?;
        }
        let mut kernels: Vec<_> = body.lines().filter_map(Kernel::opened_by).collect();
        // A kernel may be written once for each profile.
        kernels.sort_by_key(|kernel| kernel.block.name());
        kernels.dedup_by(|a, b| a.name == b.name);
        assert!(
            kernels.is_sorted_by(|a, b| a.block.name() != b.block.name()),
            "kernels of {} share a block",
            program.name
        );
        Ok(Self { program, text: opencl_c::declarations(&body) + &body, kernels })
    }

    pub fn for_opencl(&self) -> String {
        let rewrite = |line: &str| match (Kernel::opened_by(line), line.split_once(' ')) {
            (Some(kernel), Some((keyword, _))) => {
                format!("{keyword} {}\n", opencl_c::opening(&kernel.name, kernel.block, kernel.block_size))
            }
            _ => format!("{line}\n"),
        };
        self.text.lines().map(rewrite).collect()
    }
}

impl Kernel {
    /// Reads a line such as `KERNEL gather(const Gather *p, long group) {`.
    fn opened_by(line: &str) -> Option<Self> {
        let (_, rest) = line.split_once(' ').filter(|(keyword, _)| keyword.ends_with("KERNEL"))?;
        let parts = rest.strip_suffix(SIGNATURE).and_then(|rest| rest.split_once("(const "));
        let (name, block) = parts.unwrap_or_else(|| panic!("`{line}` must end in `(const Block{SIGNATURE}`"));
        let (block, size) = opencl_c::find_struct(block).unwrap_or_else(|| panic!("src/kernel has no {block}"));
        Some(Self { name: name.to_owned(), block, block_size: *size })
    }
}

/// Each file comes once. Compilers still report its own lines.
fn include(file: &str, included: &mut HashSet<String>, text: &mut String) -> io::Result<()> {
    if !included.insert(file.to_owned()) {
        return Ok(());
    }
    *text += &format!("#line 1 \"{file}\"\n");
    let mut conditions = 0;
    for (line, next_number) in fs::read_to_string(format!("kernels-cl/{file}"))?.lines().zip(2..) {
        conditions += i32::from(line.starts_with("#if")) - i32::from(line.starts_with("#endif"));
        match line.strip_prefix("#include ") {
            Some(needed) if conditions > 0 => panic!("{file} has {needed} under #if, which would use up its one turn"),
            Some(needed) => {
                include(needed.trim_matches('"'), included, text)?;
                *text += &format!("#line {next_number} \"{file}\"\n");
            }
            None => *text += &format!("{line}\n"),
        }
    }
    Ok(())
}
