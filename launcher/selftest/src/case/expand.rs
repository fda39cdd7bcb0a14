//! Alternatives: `(a|b)` stands for each in turn, and `(X/Y=a/c|b/d)` also defines `$X` and `$Y`.

/// Every combination, with the choices that made it.
pub fn expand(template: &str) -> Vec<(Vec<String>, String)> {
    let Some((before, group, after)) = first_group(template) else {
        return vec![(Vec::new(), template.to_owned())];
    };
    let is_names =
        |names: &str| names.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'/');
    let (names, alternatives) =
        group.split_once('=').filter(|(names, _)| is_names(names)).unwrap_or(("", group));
    let mut results = Vec::new();
    for alternative in alternatives.split('|') {
        let values: Vec<_> = alternative.split('/').collect();
        let mut text = [before, values[0], after].concat();
        for (name, value) in names.split('/').filter(|name| !name.is_empty()).zip(&values) {
            text = text.replace(&format!("${name}"), value);
        }
        results.extend(expand(&text).into_iter().map(|(mut choices, text)| {
            choices.splice(0..0, Some(values[0].to_owned()).filter(|choice| !choice.is_empty()));
            (choices, text)
        }));
    }
    results
}

/// PTX's own parentheses hold no `|`, so they stay.
fn first_group(text: &str) -> Option<(&str, &str, &str)> {
    text.match_indices('(').find_map(|(open, _)| {
        let (group, after) = text[open + 1..].split_once(')')?;
        (group.contains('|') && !group.contains('(')).then_some((&text[..open], group, after))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_reach_back_and_forth() {
        let texts: Vec<_> = super::expand("$W (f) x(|.y).(T/W=a/1|b/2) $T")
            .into_iter()
            .map(|(_, text)| text)
            .collect();
        assert_eq!(texts, ["1 (f) x.a a", "2 (f) x.b b", "1 (f) x.y.a a", "2 (f) x.y.b b"]);
    }
}
