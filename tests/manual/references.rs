//! What the manual points to is there.

use std::fs;
use std::path::Path;

use crate::{ROOT, pages};

/// The name by which a link finds a heading.
fn anchor(heading: &str) -> String {
    let kept = heading.trim_start_matches('#').trim().chars();
    kept.filter(|&c| c.is_alphanumeric() || " -_".contains(c))
        .collect::<String>()
        .to_lowercase()
        .replace(' ', "-")
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let prose: String = text.split("```").step_by(2).collect();
        let links = prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading =
                |text: String| text.lines().any(|line| line.starts_with('#') && anchor(line) == heading);
            if !target.exists() || !(heading.is_empty() || fs::read_to_string(&target).is_ok_and(has_heading))
            {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn the_index_lists_every_page() {
    let docs = Path::new(ROOT).join("docs");
    let index = fs::read_to_string(docs.join("README.md")).unwrap();
    for page in pages().iter().filter_map(|page| page.strip_prefix(&docs).ok()) {
        let link = format!("]({})", page.display());
        assert!(page == Path::new("README.md") || index.contains(&link), "{}", page.display());
    }
}

#[test]
fn the_architecture_page_lists_just_the_modules_that_are_unsafe() {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/internals/architecture.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with("Where `unsafe`")).unwrap();
    let listed: Vec<&str> = section.split('`').filter(|quoted| quoted.contains("src/")).collect();
    let found = crate::Desk::with(&[]).run(&format!(
        "cd '{ROOT}'; grep -rlE --include='*.rs' --exclude-dir=tests '^[^/]*\\bunsafe (\\{{|fn|impl|extern)' src */src"
    ));
    let covers = |module: &str, file: &str| file.starts_with(module);
    let unlisted: Vec<_> =
        found.lines().filter(|file| !listed.iter().any(|module| covers(module, file))).collect();
    let stale: Vec<_> =
        listed.iter().filter(|module| !found.lines().any(|file| covers(module, file))).collect();
    assert!(unlisted.is_empty() && stale.is_empty(), "not listed: {unlisted:?}; not unsafe: {stale:?}");
}
