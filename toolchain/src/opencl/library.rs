//! The names that the C library defines, which a kernel's own functions must not override.

use std::collections::HashSet;
use std::fs;

use crate::Error;
use crate::tools::Tools;

/// The length of an archive's magic string and of its first member's header. That member is its index.
const INDEX_OFFSET: usize = 68;

pub(super) fn names(tools: &Tools<'_>) -> Result<HashSet<String>, Error> {
    let mut names = HashSet::from(["main".into()]);
    for library in ["libc.a", "libgloss.a", "libm.a"] {
        let path = tools.library(library)?;
        let archive = fs::read(&path).map_err(Error::io(&path))?;
        names.extend(index(&archive).into_iter().flatten());
    }
    Ok(names)
}

/// An index has a count, an offset for each name, and then the names.
fn index(archive: &[u8]) -> Option<impl Iterator<Item = String>> {
    let (count, rest) = archive.get(INDEX_OFFSET..)?.split_first_chunk()?;
    let count = u32::from_be_bytes(*count) as usize;
    let names = rest.get(count.checked_mul(4)?..)?.split(|&byte| byte == 0).take(count);
    Some(names.map(|name| String::from_utf8_lossy(name).into_owned()))
}
