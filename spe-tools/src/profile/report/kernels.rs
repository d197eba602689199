//! What the compiler of OpenCL C made of the kernels that ran: what it vectorised or staged, and why not.
//!
//! An image has the compiler's remarks in a section, each as a kernel, a file, a line and a text that end with zeros.
//! A variant of a kernel is the function `KERNEL.VARIANT`.

use super::FunctionReport;

const SECTION: &str = ".spe_notes";

const FELL_BACK: &str = "some of its work-items ran through the cache and not by DMA: two arguments overlapped, \
                         or what they use did not fit local store, or could not be shown to lie in its buffer";

pub(super) struct Remark {
    pub kernel: String,
    pub file: String,
    pub line: u32,
    pub text: String,
}

/// The hottest kernel's come first.
pub(super) fn remarks(functions: &[FunctionReport<'_>]) -> Vec<Remark> {
    let mut found: Vec<Remark> = Vec::new();
    for function in functions {
        let section = function.program.image.as_ref().and_then(|image| image.section_data(SECTION));
        let Some(((kernel, _), section)) = function.name.split_once('.').zip(section) else { continue };
        if found.iter().any(|it| it.kernel == kernel) {
            continue;
        }
        let text = String::from_utf8_lossy(section);
        let (fields, first): (Vec<_>, _) = (text.split('\0').collect(), found.len());
        let remark = |file: &str, line, text: &str| Remark {
            kernel: kernel.into(),
            file: file.into(),
            line,
            text: text.into(),
        };
        let own = fields.as_chunks::<4>().0.iter().filter(|[name, ..]| *name == kernel);
        found.extend(own.map(|[_, file, line, text]| remark(file, line.parse().unwrap_or(0), text)));

        let can_stage =
            function.program.image.iter().any(|image| image.symbol(&format!("{kernel}.staged")).is_some());
        let used_cache =
            functions.iter().any(|it| it.name.split(' ').next() == Some(&format!("{kernel}.cached")));
        if let Some(head) = found.get(first).filter(|_| can_stage && used_cache) {
            found.insert(first + 1, remark(&head.file, head.line, FELL_BACK));
        }
    }
    found
}
