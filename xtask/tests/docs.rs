//! The docs name every setting, and their links lead somewhere.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

/// Between our own programs, or only in tests.
const PRIVATE: [&str; 3] = ["ZLUDA_AUDIT_FOLDERS", "ZLUDA_TEST_UNSET", "ZLUDA_UPDATE"];

fn collect_settings(path: &Path, names: &mut BTreeSet<String>) {
    if path.is_dir() && !path.ends_with("target") && !path.ends_with(".git") {
        fs::read_dir(path)
            .unwrap()
            .for_each(|entry| collect_settings(&entry.unwrap().path(), names));
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        let is_name =
            |text: &&str| text.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
        let source = fs::read_to_string(path).unwrap();
        let quoted = source.split('"').filter(|text| text.len() > 6 && text.starts_with("ZLUDA_"));
        names.extend(quoted.filter(is_name).map(str::to_owned));
    }
}

#[test]
fn every_setting_is_on_the_settings_page() {
    let (mut names, page) =
        (BTreeSet::new(), fs::read_to_string(harness::source("docs/settings.md")).unwrap());
    collect_settings(&harness::source(""), &mut names);
    assert!(names.contains("ZLUDA_DEVICE"));
    names.retain(|name| !PRIVATE.contains(&&**name) && !page.contains(&format!("`{name}`")));
    assert_eq!(names, BTreeSet::new());
}

#[test]
fn links_lead_to_files_and_headings() {
    let mut broken = Vec::new();
    for page in [harness::files("", "md"), harness::files("docs", "md")].concat() {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let is_heading = |line: &str| {
                line.starts_with('#')
                    && line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-")
                        == anchor
            };
            let has_anchor =
                || fs::read_to_string(&target).is_ok_and(|text| text.lines().any(is_heading));
            if !(target.exists() && (anchor.is_empty() || has_anchor())) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
