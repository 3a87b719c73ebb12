//! The SQL of Service Bus.
//!
//! ```text
//! predicate = IN ( sum { , sum } ) | LIKE sum [ ESCAPE ( string | parameter ) ]
//! operand   = NULL | parameter | EXISTS ( name ) | NEWID ( ) | ( PROPERTY | P ) ( sum ) | name
//! name      = [ ( SYS | USER ) . ] ( word | "text" | [text] )
//! ```

use std::collections::HashMap;
use std::sync::Arc;

use super::names::{Name, System};
use super::types::constants;
use crate::filter::Literal;
use crate::filter::error::excerpt;
use crate::filter::expression::{Expression, Field};
use crate::filter::grammar::{self, Language, Parsed, list, string, sum};
use crate::filter::lexer::{Class, Lexer, Token};
use crate::filter::scalar::Scalar;

const KEYWORDS: [&str; 10] = ["AND", "ESCAPE", "FALSE", "IN", "IS", "LIKE", "NOT", "NULL", "OR", "TRUE"];
/// Operators of other languages, and what to write instead.
const MISTAKES: [(&str, &str); 4] =
    [("==", "`=`"), ("&&", "AND"), ("||", "OR"), ("BETWEEN", "`>=` and `<=`")];

pub(in crate::filter) fn parse(text: &str, parameters: &[(String, Literal)]) -> Parsed {
    let condition = grammar::whole_condition(&Sql::new(parameters)?, &mut Lexer::new(text)?, "filter")?;
    Ok(Expression::Strict(Box::new(condition)))
}

pub(super) struct Sql {
    /// By name, in lower case and without the `@`.
    parameters: HashMap<String, Arc<Scalar<'static>>>,
}

impl Sql {
    pub(super) fn new(parameters: &[(String, Literal)]) -> Parsed<Self> {
        let entry = |(name, value): (&str, _)| (name.trim_start_matches('@').to_lowercase(), Arc::new(value));
        Ok(Self { parameters: constants(parameters)?.into_iter().map(entry).collect() })
    }

    fn parameter(&self, lexer: &mut Lexer<'_>) -> Parsed<Arc<Scalar<'static>>> {
        let start = lexer.advance()?;
        if lexer.peek().class != Class::Word {
            return Err(lexer.expected("a parameter's name after `@`"));
        }
        let name = lexer.advance()?.text;
        let missing = || lexer.error(start, format!("the parameter {} has no value", excerpt(name)));
        self.parameters.get(&name.to_lowercase()).cloned().ok_or_else(missing)
    }

    fn like(&self, lexer: &mut Lexer<'_>, value: Expression) -> Parsed {
        let start = lexer.peek();
        let pattern = sum(self, lexer)?;
        let escape = grammar::escape(lexer, |lexer| {
            if !lexer.peek().is("@") {
                return string(lexer);
            }
            Ok(if let Scalar::Text(text) = &*self.parameter(lexer)? {
                text.to_string()
            } else {
                String::new()
            })
        })?;
        if let Expression::Constant(constant) = &pattern {
            let Scalar::Text(text) = &**constant else {
                return Err(
                    lexer.error(start, format!("a pattern must be a string, not {}", constant.noun()))
                );
            };
            // A long parameter that is named often would be held once for each use.
            if start.class == Class::SingleQuoted {
                let pattern =
                    grammar::pattern(text, escape).map_err(|problem| lexer.error(start, problem))?;
                return Ok(Expression::Like(Box::new(value), pattern));
            }
        }
        Ok(Expression::LikeComputed(Box::new([value, pattern]), escape))
    }

    fn call(&self, lexer: &mut Lexer<'_>, function: Token<'_>) -> Parsed {
        let call = lexer.nested(|lexer| match function.text.to_ascii_lowercase().as_str() {
            "exists" => name(lexer).map(Expression::Exists),
            "newid" => Ok(Expression::NewUuid),
            "p" | "property" => sum(self, lexer).map(|name| Expression::Lookup(Box::new(name))),
            _ => {
                let known = "they are EXISTS, newid, p and property";
                Err(lexer.error(function, format!("{} is not a function; {known}", excerpt(function.text))))
            }
        })?;
        lexer.require(")", "`)`").map(|()| call)
    }
}

impl Language for Sql {
    fn check_operator(&self, lexer: &Lexer<'_>) -> Parsed<()> {
        lexer.refuse_any(&MISTAKES, "rules")
    }

    fn predicate(&self, lexer: &mut Lexer<'_>, value: Expression) -> Parsed {
        let negated = lexer.accept("NOT")?;
        if lexer.accept("IN")? {
            let items = list(lexer, |lexer| sum(self, lexer))?;
            Ok(Expression::Among(Box::new(value), items).negated_if(negated))
        } else if lexer.accept("LIKE")? {
            Ok(self.like(lexer, value)?.negated_if(negated))
        } else if negated {
            Err(lexer.expected("IN or LIKE after NOT"))
        } else {
            Ok(value)
        }
    }

    fn operand(&self, lexer: &mut Lexer<'_>) -> Parsed {
        let start = lexer.peek();
        if lexer.accept("NULL")? {
            return Ok(Scalar::Unset.into());
        }
        if start.is("@") {
            return self.parameter(lexer).map(Expression::Constant);
        }
        let name = name_or(lexer, "a name or a value")?;
        if lexer.peek().is("(") && matches!(&name, Name::User(word) if start.is(word)) {
            return self.call(lexer, start);
        }
        Ok(Expression::Field(Field::Azure(name)))
    }
}

pub(super) fn name(lexer: &mut Lexer<'_>) -> Parsed<Name> {
    name_or(lexer, "a property's name")
}

fn name_or(lexer: &mut Lexer<'_>, wanted: &str) -> Parsed<Name> {
    let start = lexer.peek();
    if KEYWORDS.iter().any(|word| start.is(word)) {
        return Err(lexer.expected(&format!("{wanted} (put a name that is a keyword in square brackets)")));
    }
    let first = identifier(lexer, wanted)?;
    if !lexer.accept(".")? {
        return Ok(Name::User(first.into()));
    }
    let second = identifier(lexer, "a property's name")?;
    match first.to_ascii_lowercase().as_str() {
        "user" => Ok(Name::User(second.into())),
        "sys" => System::named(&second).map(Name::System).map_err(|problem| lexer.error(start, problem)),
        _ => {
            Err(lexer
                .error(start, "a scope is `sys` or `user`: put a name that has a dot in square brackets"))
        }
    }
}

fn identifier(lexer: &mut Lexer<'_>, wanted: &str) -> Parsed<String> {
    let start = lexer.peek();
    let text = match start.class {
        Class::Word | Class::DoubleQuoted => lexer.advance()?.unquoted(),
        _ => lexer.accept_bracketed()?.ok_or_else(|| lexer.expected(wanted))?,
    };
    if text.is_empty() { Err(lexer.error(start, "a name cannot be empty")) } else { Ok(text) }
}
