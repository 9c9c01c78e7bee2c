//! Unrolls WGSL loops. The language cannot ask for it, and an array stays in registers only if every index is constant.

/// Goes on as `NAME = 0u; NAME < COUNT; NAME++) {`.
const MARK: &str = "/* unroll */ for (var ";

/// Replaces each marked loop by copies of its body. A count is a number, or one of `constants`.
pub(crate) fn unroll(source: &str, constants: &[(&str, u32)]) -> String {
    let (mut unrolled, mut rest) = (String::new(), source);
    while let Some((before, marked)) = rest.split_once(MARK) {
        let (header, after_header) = marked.split_once('{').expect("a loop has a body");
        let (name, count) = parse_header(header, constants).unwrap_or_else(|| panic!("cannot unroll `{header}`"));
        let (body, after_body) = split_block(after_header);
        let body = unroll(body, constants);
        unrolled += before;
        unrolled.extend((0..count).map(|index| format!("{{ let {name} = {index}u;{body}}}")));
        rest = after_body;
    }
    unrolled + rest
}

fn parse_header<'a>(header: &'a str, constants: &[(&str, u32)]) -> Option<(&'a str, u32)> {
    let (name, rest) = header.split_once(" = 0u; ")?;
    let count = rest.strip_prefix(name)?.strip_prefix(" < ")?.strip_suffix(&format!("; {name}++) "))?;
    let named = constants.iter().find(|(constant, _)| *constant == count).map(|&(_, value)| value);
    Some((name, named.or(count.parse().ok())?))
}

/// What comes before and after the brace that closes an open block.
fn split_block(text: &str) -> (&str, &str) {
    let mut depth = 1;
    let end = text.bytes().position(|byte| {
        depth += i32::from(byte == b'{') - i32::from(byte == b'}');
        depth == 0
    });
    let end = end.expect("a block is closed");
    (&text[..end], &text[end + 1..])
}
