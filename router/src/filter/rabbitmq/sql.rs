//! The SQL of RabbitMQ's `amqp:sql-filter`.
//!
//! ```text
//! predicate = IN ( sum { , sum } ) | LIKE string [ ESCAPE string ]
//! operand   = "text" | 0x bytes | UTC ( ) | [ section . ] ( word | [text] )
//! ```
//!
//! RabbitMQ knows keywords in upper case only. Here one in another case is a keyword where the grammar
//! has a place for it, so that `paid = true` does not look for a property named `true`.

use std::cell::Cell;

use super::names::Place;
use crate::filter::error::{FilterError, excerpt};
use crate::filter::expression::{Expression, Field};
use crate::filter::grammar::{self, Language, Parsed, list, sum};
use crate::filter::lexer::{Class, Lexer, Token};
use crate::filter::literal::from_hex;
use crate::filter::scalar::{Number, Scalar};

const MOST_CHARACTERS: usize = 4096;
const MOST_TOKENS: usize = 200;

const KEYWORDS: [&str; 8] = ["AND", "ESCAPE", "IN", "IS", "LIKE", "NOT", "NULL", "OR"];
/// Operators of other languages, and what to write instead.
const MISTAKES: [(&str, &str); 4] =
    [("==", "`=`"), ("&&", "AND"), ("||", "OR"), ("BETWEEN", "`>=` and `<=`")];

pub(in crate::filter) fn parse(text: &str) -> Parsed {
    if let Some((offset, _)) = text.char_indices().nth(MOST_CHARACTERS) {
        let problem = format!("the text is over the limit of {MOST_CHARACTERS} characters");
        return Err(FilterError::at(text, offset, problem));
    }
    let (sql, lexer) = (Sql::default(), &mut Lexer::without_comments(text)?);
    let condition = grammar::whole_condition(&sql, lexer, "filter")?;
    // A name with its section is one token to RabbitMQ, and three to the lexer.
    let tokens = lexer.taken() - 2 * sql.sections.get();
    if tokens > MOST_TOKENS {
        return Err(lexer.error(lexer.peek(), format!("{tokens} tokens are over the limit of {MOST_TOKENS}")));
    }
    Ok(Expression::RabbitMq(Box::new(condition)))
}

#[derive(Default)]
struct Sql {
    /// How many names have had a section.
    sections: Cell<usize>,
}

impl Sql {
    fn name(&self, lexer: &mut Lexer<'_>) -> Parsed {
        let start = lexer.peek();
        if KEYWORDS.contains(&start.text) {
            return Err(lexer.expected("a name or a value (put a name that is a keyword in square brackets)"));
        }
        let first = identifier(lexer, "a name or a value")?;
        if start.is("UTC") && lexer.accept("(")? {
            return lexer.require(")", "`)`").map(|()| Expression::Now);
        }
        let place = if lexer.accept(".")? {
            self.sections.set(self.sections.get() + 1);
            let name = identifier(lexer, "a name after the dot")?;
            in_section(&first, &name).map_err(|problem| lexer.error(start, problem))?
        } else {
            Place::Property(first.into())
        };
        Ok(Expression::Field(Field::RabbitMq(place)))
    }
}

impl Language for Sql {
    fn check_operator(&self, lexer: &Lexer<'_>) -> Parsed<()> {
        lexer.refuse_any(&MISTAKES, "SQL filters")
    }

    fn predicate(&self, lexer: &mut Lexer<'_>, value: Expression) -> Parsed {
        let negated = lexer.accept("NOT")?;
        if lexer.accept("IN")? {
            let items = list(lexer, |lexer| sum(self, lexer))?;
            Ok(Expression::Among(Box::new(value), items).negated_if(negated))
        } else if lexer.accept("LIKE")? {
            let start = lexer.peek();
            let (text, escape) = (string(lexer)?, grammar::escape(lexer, string)?);
            let pattern = without_idle_escapes(&text, escape).and_then(|it| grammar::pattern(&it, escape));
            let pattern = pattern.map_err(|problem| lexer.error(start, problem))?;
            Ok(Expression::Like(Box::new(value), pattern).negated_if(negated))
        } else if negated {
            Err(lexer.expected("IN or LIKE after NOT"))
        } else {
            Ok(value)
        }
    }

    fn operand(&self, lexer: &mut Lexer<'_>) -> Parsed {
        let token = lexer.peek();
        let value = match token.class {
            Class::DoubleQuoted => Scalar::Text(token.unquoted().into()),
            Class::Number => {
                let bytes = from_hex(&token.text[2..]).filter(|bytes| !bytes.is_empty());
                let invalid = || lexer.error(token, "a binary value is `0x` and pairs of hexadecimal digits");
                Scalar::Binary(bytes.ok_or_else(invalid)?.into())
            }
            _ => return self.name(lexer),
        };
        lexer.advance().map(|_| value.into())
    }

    fn is_number(&self, token: Token<'_>) -> bool {
        !matches!(token.text.as_bytes(), [b'0', b'x' | b'X', ..])
    }

    fn number(&self, text: &str, sign: i8) -> (Option<Number>, &'static str) {
        match text.parse::<u64>() {
            Ok(ulong) if sign > 0 => (Some(Number::Exact(ulong.into())), "a ulong"),
            _ => grammar::decimal(text, sign),
        }
    }
}

fn in_section(section: &str, name: &str) -> Result<Place, String> {
    match section {
        "a" | "application_properties" => Ok(Place::Property(name.into())),
        "p" | "properties" => Place::field(name, "_"),
        "h" | "header" if name == "priority" => Ok(Place::Priority),
        "h" | "header" => Err("of the header, only `priority` can be named".into()),
        _ => Err(format!(
            "{} is not header, properties or application_properties: put a name that has a dot in square brackets",
            excerpt(section)
        )),
    }
}

fn identifier(lexer: &mut Lexer<'_>, wanted: &str) -> Parsed<String> {
    match lexer.peek().class {
        Class::Word => Ok(lexer.advance()?.unquoted()),
        _ => lexer.accept_bracketed()?.ok_or_else(|| lexer.expected(wanted)),
    }
}

fn string(lexer: &mut Lexer<'_>) -> Parsed<String> {
    match lexer.peek().class {
        Class::SingleQuoted | Class::DoubleQuoted => Ok(lexer.advance()?.unquoted()),
        _ => Err(lexer.expected("a string in quotes")),
    }
}

/// RabbitMQ drops an escape before an ordinary character, where a selector would look for it.
fn without_idle_escapes(pattern: &str, escape: Option<char>) -> Result<String, String> {
    let (mut kept, mut characters) = (String::new(), pattern.chars());
    while let Some(character) = characters.next() {
        if Some(character) != escape {
            kept.push(character);
            continue;
        }
        let escaped = characters.next().ok_or("the pattern ends with its escape character")?;
        kept.extend(['%', '_', character].contains(&escaped).then_some(character));
        kept.push(escaped);
    }
    Ok(kept)
}
