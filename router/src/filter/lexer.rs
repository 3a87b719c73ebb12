//! Cuts the text of an SQL-like language into tokens, for a parser to step through.
//!
//! It knows no keywords, and gives no meaning to quotes or digits: the languages differ in all three.

use super::error::{FilterError, excerpt};
use super::{MOST_CHARACTERS, MOST_NESTING};

/// Those that a language lacks are still one token, so that its error shows them whole.
const PAIRED_SYMBOLS: [&str; 7] = ["<>", "<=", ">=", "!=", "==", "&&", "||"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Class {
    Word,
    Number,
    SingleQuoted,
    DoubleQuoted,
    /// Anything else.
    Symbol,
    End,
}

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub(super) class: Class,
    /// As written, with any quotes.
    pub(super) text: &'a str,
    offset: usize,
}

impl Token<'_> {
    /// Whether it is this symbol, or this word in any case.
    pub(super) fn is(&self, text: &str) -> bool {
        self.text.eq_ignore_ascii_case(text)
    }

    /// Its text without the outer quotes, and with doubled ones made single.
    pub(super) fn unquoted(&self) -> String {
        let (quote, doubled) = match self.class {
            Class::SingleQuoted => ("'", "''"),
            Class::DoubleQuoted => ("\"", "\"\""),
            Class::Word | Class::Number | Class::Symbol | Class::End => return self.text.to_owned(),
        };
        self.text[1..self.text.len() - 1].replace(doubled, quote)
    }
}

pub(super) struct Lexer<'a> {
    text: &'a str,
    next: Token<'a>,
    depth: usize,
    has_comments: bool,
    taken: usize,
}

impl<'a> Lexer<'a> {
    pub(super) fn new(text: &'a str) -> Result<Self, FilterError> {
        Self::start(text, true)
    }

    /// For a language in which `--` is two signs.
    pub(super) fn without_comments(text: &'a str) -> Result<Self, FilterError> {
        Self::start(text, false)
    }

    fn start(text: &'a str, has_comments: bool) -> Result<Self, FilterError> {
        if let Some((offset, _)) = text.char_indices().nth(MOST_CHARACTERS) {
            let problem = format!("the text is over the limit of {MOST_CHARACTERS} characters");
            return Err(FilterError::at(text, offset, problem));
        }
        Ok(Self { text, next: scan(text, 0, has_comments)?, depth: 0, has_comments, taken: 0 })
    }

    /// How many tokens it has stepped over.
    pub(super) fn taken(&self) -> usize {
        self.taken
    }

    pub(super) fn peek(&self) -> Token<'a> {
        self.next
    }

    pub(super) fn advance(&mut self) -> Result<Token<'a>, FilterError> {
        let following = scan(self.text, self.next.offset + self.next.text.len(), self.has_comments)?;
        self.taken += 1;
        Ok(std::mem::replace(&mut self.next, following))
    }

    /// Steps over the next token if it [`is`](Token::is) this one.
    pub(super) fn accept(&mut self, text: &str) -> Result<bool, FilterError> {
        if self.next.is(text) { self.advance().map(|_| true) } else { Ok(false) }
    }

    /// Steps over the next token if the table has it, and gives its meaning.
    pub(super) fn accept_any<T: Copy>(&mut self, table: &[(&str, T)]) -> Result<Option<T>, FilterError> {
        let found = table.iter().find(|(text, _)| self.next.is(text));
        found.map(|&(_, meaning)| self.advance().map(|_| meaning)).transpose()
    }

    /// Refuses the next token if the table has it, and says what `speakers` write instead.
    pub(super) fn refuse_any(&self, table: &[(&str, &str)], speakers: &str) -> Result<(), FilterError> {
        match table.iter().find(|(wrong, _)| self.next.is(wrong)) {
            Some((wrong, right)) => {
                Err(self.error(self.next, format!("{speakers} have no `{wrong}`: write {right}")))
            }
            None => Ok(()),
        }
    }

    /// Steps over a name in square brackets, if one is next. In it, `]]` stands for `]`.
    pub(super) fn accept_bracketed(&mut self) -> Result<Option<String>, FilterError> {
        let Some(inside) = self.text[self.next.offset..].strip_prefix('[') else { return Ok(None) };
        let mut rest = inside;
        loop {
            let unclosed = || self.error(self.next, "the bracket that opens here is never closed");
            rest = rest.split_once(']').ok_or_else(unclosed)?.1;
            let Some(more) = rest.strip_prefix(']') else { break };
            rest = more;
        }
        self.next = scan(self.text, self.text.len() - rest.len(), self.has_comments)?;
        self.taken += 1;
        Ok(Some(inside[..inside.len() - rest.len() - 1].replace("]]", "]")))
    }

    pub(super) fn require(&mut self, text: &str, wanted: &str) -> Result<(), FilterError> {
        if self.accept(text)? { Ok(()) } else { Err(self.expected(wanted)) }
    }

    /// Steps over a token that opens a level, and parses what is in it. All recursion goes through here.
    pub(super) fn nested<T>(
        &mut self,
        parse: impl FnOnce(&mut Self) -> Result<T, FilterError>,
    ) -> Result<T, FilterError> {
        if self.depth == MOST_NESTING {
            let problem = format!("parentheses, NOT and signs are nested more than {MOST_NESTING} deep");
            return Err(self.error(self.next, problem));
        }
        self.advance()?;
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// The error for a next token that is not what is `wanted`.
    pub(super) fn expected(&self, wanted: &str) -> FilterError {
        let found = if self.next.class == Class::End { "the end".into() } else { excerpt(self.next.text) };
        self.error(self.next, format!("expected {wanted}, found {found}"))
    }

    pub(super) fn error(&self, token: Token<'_>, problem: impl Into<String>) -> FilterError {
        FilterError::at(self.text, token.offset, problem)
    }
}

/// The first token at or after `offset`.
fn scan(text: &str, offset: usize, has_comments: bool) -> Result<Token<'_>, FilterError> {
    let mut rest = &text[offset..];
    let unclosed = |rest: &str, what: &str| {
        FilterError::at(text, text.len() - rest.len(), format!("the {what} that opens here is never closed"))
    };
    loop {
        rest = rest.trim_ascii_start();
        if has_comments && let Some(comment) = rest.strip_prefix("--") {
            rest = comment.trim_start_matches(|character| !matches!(character, '\n' | '\r'));
        } else if has_comments && let Some(comment) = rest.strip_prefix("/*") {
            rest = comment.split_once("*/").ok_or_else(|| unclosed(rest, "comment"))?.1;
        } else {
            break;
        }
    }
    let mut characters = rest.chars();
    let (class, length) = match (characters.next(), characters.next()) {
        (None, _) => (Class::End, 0),
        (Some(quote @ ('\'' | '"')), _) => {
            let class = if quote == '"' { Class::DoubleQuoted } else { Class::SingleQuoted };
            (class, quoted_length(rest, quote).ok_or_else(|| unclosed(rest, "quote"))?)
        }
        (Some('0'..='9'), _) | (Some('.'), Some('0'..='9')) => {
            (Class::Number, number_length(rest.as_bytes()))
        }
        (Some(first), _) if starts_word(first) => {
            (Class::Word, rest.find(|character| !continues_word(character)).unwrap_or(rest.len()))
        }
        _ if PAIRED_SYMBOLS.iter().any(|symbol| rest.starts_with(symbol)) => (Class::Symbol, 2),
        (Some(first), _) => (Class::Symbol, first.len_utf8()),
    };
    Ok(Token { class, text: &rest[..length], offset: text.len() - rest.len() })
}

/// As in Java, currency signs count as letters.
fn starts_word(character: char) -> bool {
    character.is_alphabetic() || matches!(character, '_' | '$' | '¢'..='¥' | '\u{20a0}'..='\u{20c0}')
}

fn continues_word(character: char) -> bool {
    let is_combining_accent = matches!(character, '\u{300}'..='\u{36f}');
    starts_word(character) || character.is_numeric() || is_combining_accent
}

fn quoted_length(text: &str, quote: char) -> Option<usize> {
    let mut rest = text;
    // A doubled quote reads as one string that ends and another that starts at once.
    while let Some(inside) = rest.strip_prefix(quote) {
        rest = inside.split_once(quote)?.1;
    }
    Some(text.len() - rest.len())
}

/// A word may follow with no space, as in `1AND`.
fn number_length(text: &[u8]) -> usize {
    let digits_end = |start: usize| start + text[start..].iter().take_while(|it| it.is_ascii_digit()).count();
    let with_suffix = |end: usize| end + usize::from(matches!(text.get(end), Some(b'l' | b'L')));
    if let [b'0', b'x' | b'X', digits @ ..] = text {
        return with_suffix(2 + digits.iter().take_while(|it| it.is_ascii_hexdigit()).count());
    }
    let whole = digits_end(0);
    let end = if text.get(whole) == Some(&b'.') { digits_end(whole + 1) } else { whole };
    match text[end..] {
        [b'e' | b'E', b'0'..=b'9', ..] => digits_end(end + 1),
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => digits_end(end + 2),
        _ => with_suffix(end),
    }
}
