//! C++ names: demangling, and finding a symbol by what a person would type.

use std::borrow::Cow;
use std::fmt;

use cpp_demangle::DemangleOptions;

use crate::limits::MAX_DEMANGLED_NAME;

/// How closely a name matches a symbol. The closest compares least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NameMatch {
    /// `_ZN2ns4fillIiEEvPT_`
    Symbol,
    /// `void ns::fill<int>(int*)`, with or without the return type.
    Signature,
    /// `ns::fill<int>`
    Qualified,
    /// `ns::fill`, `fill<int>` or `fill`
    Partial,
}

/// The C++ name that `symbol` stands for, or `symbol` itself if it is not mangled.
pub fn demangle(symbol: &str) -> Cow<'_, str> {
    demangle_with(symbol, DemangleOptions::new()).map_or(Cow::Borrowed(symbol), Cow::Owned)
}

/// The same without return type and parameters.
pub(crate) fn qualified(symbol: &str) -> Cow<'_, str> {
    let options = DemangleOptions::new().no_return_type().no_params();
    demangle_with(symbol, options).map_or(Cow::Borrowed(symbol), Cow::Owned)
}

fn demangle_with(symbol: &str, options: DemangleOptions) -> Option<String> {
    if !symbol.starts_with("_Z") || symbol.len() > MAX_DEMANGLED_NAME {
        return None;
    }
    let mut text = Capped(String::new());
    cpp_demangle::Symbol::new(symbol.as_bytes()).ok()?.structured_demangle(&mut text, &options).ok()?;
    Some(with_pointers_last(with_literal_suffixes(&text.0)))
}

/// Rewrites `(unsigned int)256` as `256u`, which is how compilers and profilers show it.
fn with_literal_suffixes(name: &str) -> String {
    const CASTS: [(&str, &str); 5] = [
        ("(unsigned int)", "u"),
        ("(long)", "l"),
        ("(unsigned long)", "ul"),
        ("(long long)", "ll"),
        ("(unsigned long long)", "ull"),
    ];
    let (mut text, mut rest) = (String::with_capacity(name.len()), name);
    while let Some(open) = rest.find('(') {
        text.push_str(&rest[..open]);
        rest = &rest[open..];
        let literal = CASTS.iter().find_map(|(cast, suffix)| {
            let after = rest.strip_prefix(cast)?;
            let end = after.find(|c: char| !c.is_ascii_digit() && c != '-').filter(|&end| end > 0)?;
            Some((after.split_at(end), *suffix))
        });
        let ((kept, after), suffix) = literal.unwrap_or((rest.split_at(1), ""));
        text.extend([kept, suffix]);
        rest = after;
    }
    text + rest
}

/// cpp_demangle writes `T::member*` as `T*::member`, which C++ never has.
fn with_pointers_last(mut name: String) -> String {
    let mut from = 0;
    while let Some(scope) = name[from..].find("::").map(|at| from + at) {
        let is_member = |c: char| c.is_alphanumeric() || c == '_';
        let class_end = name[..scope].trim_end_matches(['*', '&']).len();
        let member_end = name.len() - name[scope + 2..].trim_start_matches(is_member).len();
        let swapped = [&name[scope..member_end], &name[class_end..scope]].concat();
        name.replace_range(class_end..member_end, &swapped);
        from = member_end;
    }
    name
}

/// Substitutions let a short symbol stand for an exponentially long name.
struct Capped(String);

impl fmt::Write for Capped {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_DEMANGLED_NAME { Err(fmt::Error) } else { Ok(()) }
    }
}

/// How `wanted` matches `symbol`.
pub(crate) fn matches(symbol: &str, wanted: &str) -> Option<NameMatch> {
    if symbol == wanted {
        return Some(NameMatch::Symbol);
    }
    if wanted.starts_with("_Z") || !may_match(symbol, wanted) {
        return None;
    }
    let wanted = squeeze(wanted);
    if wanted.ends_with(')') {
        let forms = [DemangleOptions::new(), DemangleOptions::new().no_return_type()];
        let same = |options| demangle_with(symbol, options).is_some_and(|name| squeeze(&name) == wanted);
        return forms.into_iter().any(same).then_some(NameMatch::Signature);
    }
    let name = squeeze(&qualified(symbol));
    if name == wanted {
        return Some(NameMatch::Qualified);
    }
    let ends_so =
        |name: &str| name.strip_suffix(&wanted).is_some_and(|it| it.is_empty() || it.ends_with("::"));
    (ends_so(&name) || ends_so(without_template_arguments(&name))).then_some(NameMatch::Partial)
}

/// A mangled name spells out its last identifier, which spares demangling most of a large library.
fn may_match(symbol: &str, wanted: &str) -> bool {
    let head = wanted.split(['<', '(']).next().unwrap_or_default().trim_end();
    let identifier = head.rsplit([':', ' ']).next().unwrap_or_default();
    // `(anonymous namespace)` cuts the head short, perhaps at the return type.
    identifier == "void" || symbol.contains(identifier)
}

/// Drops what people leave out: spaces, and the suffixes of integer literals.
fn squeeze(name: &str) -> String {
    let mut text = String::with_capacity(name.len());
    for token in name.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_') {
        let is_number = token.starts_with(|c: char| c.is_ascii_digit());
        text.extend(token.chars().filter(|c| !(c.is_whitespace() || is_number && matches!(c, 'u' | 'l'))));
    }
    text
}

fn without_template_arguments(name: &str) -> &str {
    let mut depth = 0;
    for (at, byte) in name.bytes().enumerate().rev() {
        depth += i32::from(byte == b'>') - i32::from(byte == b'<');
        if depth <= 0 {
            return if byte == b'<' { &name[..at] } else { name };
        }
    }
    name
}

/// The items whose symbols match `wanted` most closely.
pub(crate) fn closest<'a, T>(items: impl Iterator<Item = (&'a str, T)>, wanted: &str) -> Vec<T> {
    let found: Vec<_> = items.filter_map(|(symbol, item)| Some((matches(symbol, wanted)?, item))).collect();
    let best = found.iter().map(|(closeness, _)| *closeness).min();
    found.into_iter().filter(|(closeness, _)| Some(*closeness) == best).map(|(_, item)| item).collect()
}
