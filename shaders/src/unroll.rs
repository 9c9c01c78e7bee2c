//! Unrolls WGSL loops. The language cannot ask for it, and an array stays in registers only if every index is constant.

/// Goes on as `NAME = START; NAME < END; NAME++) {`.
const MARK: &str = "/* unroll */ for (var ";

/// Replaces each marked loop by copies of its body, and drops line comments. `evaluate` is for bounds that are no literals.
pub(crate) fn unroll(source: &str, evaluate: &mut dyn FnMut(&str) -> Option<i32>) -> Result<String, String> {
    let source: String = source.lines().flat_map(|line| [line.split("//").next().unwrap_or(line), "\n"]).collect();
    let (mut unrolled, mut rest) = (String::new(), &*source);
    while let Some((before, marked)) = rest.split_once(MARK) {
        let (header, body, after_body) = split_block(marked);
        let refuse = |cause| format!("cannot unroll `for (var {header}`: {cause}");
        let (first, count) =
            parse_header(header, evaluate).ok_or_else(|| refuse("it does not count up between constants"))?;
        if jumps_out(body, &["break", "continue"]) {
            return Err(refuse("it has a `break` or a `continue`"));
        }
        let body = unroll(body, evaluate)?;
        unrolled += before;
        unrolled.extend((0..count).map(|index| format!("{{ let {first} + {index};{body}}}")));
        rest = after_body;
    }
    Ok(unrolled + rest)
}

/// The counter's declaration, and the number of rounds.
fn parse_header<'a>(header: &'a str, evaluate: &mut dyn FnMut(&str) -> Option<i32>) -> Option<(&'a str, i32)> {
    let (first, rest) = header.split_once("; ")?;
    let (name, start) = first.split_once(" = ")?;
    let end = rest.strip_prefix(name)?.strip_prefix(" < ")?.strip_suffix(&format!("; {name}++) "))?;
    let [start, end] =
        [start, end].map(|bound| bound.trim_end_matches(['u', 'i']).parse().ok().or_else(|| evaluate(bound)));
    Some((first, end? - start?))
}

/// Whether a body has one of these jumps, other than those of the loops and switches in it.
fn jumps_out(mut body: &str, jumps: &[&str]) -> bool {
    while let Some((word, rest)) = body.split_once(|letter: char| !letter.is_alphanumeric() && letter != '_') {
        body = match word {
            "switch" if jumps_out(split_block(rest).1, &["continue"]) => return true,
            "for" | "while" | "loop" | "switch" => split_block(&body[word.len()..]).2,
            _ if jumps.contains(&word) => return true,
            _ => rest,
        };
    }
    false
}

/// What comes before, inside and after the first pair of braces.
fn split_block(text: &str) -> (&str, &str, &str) {
    let ((before, text), mut depth) = (text.split_once('{').expect("a block is opened"), 1);
    let end = text.bytes().position(|byte| {
        depth += i32::from(byte == b'{') - i32::from(byte == b'}');
        depth == 0
    });
    let end = end.expect("a block is closed");
    (before, &text[..end], &text[end + 1..])
}
