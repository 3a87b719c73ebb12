//! The JMS message selector language, with the additions that Qpid JMS lets through.
//!
//! ```text
//! predicate = BETWEEN sum AND sum | IN ( string { , string } ) | LIKE string [ ESCAPE string ]
//! operand   = NULL | name
//! ```

use super::expression::{Expression, Field, Kind};
use super::grammar::{self, Language, Parsed, list, long, string, sum};
use super::jms::JmsHeader;
use super::lexer::{Class, Lexer, Token};
use super::scalar::{Number, Scalar};

const OPERATOR_WORDS: [&str; 8] = ["AND", "BETWEEN", "ESCAPE", "IN", "IS", "LIKE", "NOT", "OR"];
/// Operators of other languages, and what to write instead.
const MISTAKES: [(&str, &str); 4] = [("==", "`=`"), ("!=", "`<>`"), ("&&", "AND"), ("||", "OR")];

pub(super) fn parse(text: &str) -> Parsed {
    let lexer = &mut Lexer::new(text)?;
    // A text of comments alone is not blank: it is more likely a mistake than a wish for everything.
    if text.trim_ascii().is_empty() {
        return Ok(Scalar::Bool(true).into());
    }
    grammar::whole_condition(&Selector, lexer, "selector")
}

struct Selector;

impl Language for Selector {
    fn check_operator(&self, lexer: &Lexer<'_>) -> Parsed<()> {
        lexer.refuse_any(&MISTAKES, "selectors")
    }

    /// `day > '2024-01-01'` could never be true, so its subscription would lose every message in silence.
    fn check_ordered(&self, lexer: &Lexer<'_>, operator: Token<'_>, operands: &[&Expression]) -> Parsed<()> {
        if operands.iter().any(|operand| matches!(operand.kind(), Kind::Bool | Kind::Text)) {
            return Err(lexer.error(operator, "strings and booleans can be compared only with `=` and `<>`"));
        }
        Ok(())
    }

    fn predicate(&self, lexer: &mut Lexer<'_>, value: Expression) -> Parsed {
        let operator = lexer.peek();
        let negated = lexer.accept("NOT")?;
        if lexer.accept("BETWEEN")? {
            let low = sum(self, lexer)?;
            lexer.require("AND", "AND and the upper bound of BETWEEN")?;
            let operands = Box::new([value, low, sum(self, lexer)?]);
            self.check_ordered(lexer, operator, &(*operands).each_ref())?;
            Ok(if negated { Expression::Outside(operands) } else { Expression::Between(operands) })
        } else if lexer.accept("IN")? {
            Ok(value.one_of(list(lexer, |lexer| string(lexer).map(Box::from))?).negated_if(negated))
        } else if lexer.accept("LIKE")? {
            let start = lexer.peek();
            let pattern = grammar::pattern(&string(lexer)?, grammar::escape(lexer, string)?);
            let pattern = pattern.map_err(|problem| lexer.error(start, problem))?;
            Ok(Expression::Like(Box::new(value), pattern).negated_if(negated))
        } else if negated {
            Err(lexer.expected("BETWEEN, IN or LIKE after NOT"))
        } else {
            Ok(value)
        }
    }

    fn operand(&self, lexer: &mut Lexer<'_>) -> Parsed {
        let token = lexer.peek();
        let value = match token.class {
            Class::Word if token.is("NULL") => Scalar::Null.into(),
            Class::Word if OPERATOR_WORDS.iter().any(|word| token.is(word)) => {
                return Err(
                    lexer.expected("a name or a value (put a name that is a keyword in double quotes)")
                );
            }
            Class::Word | Class::DoubleQuoted => {
                let name = token.unquoted();
                Expression::Field(
                    JmsHeader::named(&name).map_or_else(|| Field::Property(name.into()), Field::Jms),
                )
            }
            _ => return Err(lexer.expected("a name or a value")),
        };
        lexer.advance().map(|_| value)
    }

    fn number(&self, text: &str, sign: i8) -> (Option<Number>, &'static str) {
        match text.as_bytes() {
            [b'0', b'x' | b'X', ..] => {
                (long(&text[2..], 16, sign), "a hexadecimal number that fits in a long")
            }
            [b'0', ..] if !text.contains(['.', 'e', 'E']) => {
                (long(text, 8, sign), "an octal number (it starts with 0) that fits in a long")
            }
            _ => grammar::decimal(text, sign),
        }
    }
}
