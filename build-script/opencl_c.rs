//! Declarations and parameter blocks in OpenCL C.

use std::collections::HashSet;

use crate::kernel::catalogue::DECLARATIONS;
use crate::kernel::declare::Type;

/// All that OpenCL promises a kernel.
const MOST_ARGUMENT_BYTES: usize = 1024;

/// The struct of this name, and its size.
pub fn find_struct(name: &str) -> Option<&'static (Type, usize)> {
    let mut found = DECLARATIONS.iter().flat_map(|each| each.structs).filter(|(kind, _)| kind.name() == name);
    found.next().inspect(|_| assert!(found.next().is_none(), "two structs are called {name}"))
}

/// Declares what `source` mentions and no more, so that other changes leave its objects valid.
pub fn declarations(source: &str) -> String {
    let words: HashSet<_> = source.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    let (mut text, mut done) = (String::new(), HashSet::new());
    for each in DECLARATIONS {
        for (name, value) in each.constants.iter().filter(|(name, _)| words.contains(name)) {
            text += &format!("#define {name} ({value})\n");
        }
        for (kind, _) in each.structs.iter().filter(|(kind, _)| words.contains(kind.name())) {
            define(kind, &mut done, &mut text);
        }
    }
    text
}

fn define(kind: &Type, done: &mut HashSet<&str>, text: &mut String) {
    match *kind {
        Type::Pointer(inner) | Type::Array(inner, _) => define(inner, done, text),
        Type::Struct(name, fields) if done.insert(name) => {
            fields.iter().for_each(|field| define(&field.kind, done, text));
            let members: String = fields.iter().map(|field| declarator(&field.kind, field.name) + "; ").collect();
            *text += &format!("typedef struct {{ {members}}} {name};\n");
        }
        _ => {}
    }
}

fn declarator(kind: &Type, name: &str) -> String {
    match kind {
        Type::Pointer(to) => format!("global {} *{name}", to.name()),
        Type::Array(element, count) => declarator(element, &format!("{name}[{count}]")),
        _ => format!("{} {name}", kind.name()),
    }
}

/// Opens a kernel for OpenCL, where no argument may hold a pointer: the block arrives in parts, and
/// is put together again as `*p`.
pub fn opening(kernel: &str, block: &Type, size: usize) -> String {
    assert!(size + size_of::<i64>() <= MOST_ARGUMENT_BYTES, "the parameters of {kernel} take {size} bytes");
    let (mut arguments, name) = (Vec::new(), block.name());
    let whole = initializer(block, size, &mut arguments);
    format!(
        "{kernel}({}, long first_group) {{ const {name} whole_block = {whole}, *p = &whole_block; \
         const long group = first_group + (long)get_group_id(0);",
        arguments.join(", ")
    )
}

fn initializer(kind: &Type, size: usize, arguments: &mut Vec<String>) -> String {
    let Some(parts) = kind.parts(size) else {
        let name = format!("argument{}", arguments.len());
        arguments.push(declarator(kind, &name));
        return name;
    };
    format!("{{{}}}", parts.map(|(part, _, size)| initializer(part, size, arguments)).collect::<Vec<_>>().join(", "))
}
