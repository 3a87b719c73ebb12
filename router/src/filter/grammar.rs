//! What the SQL-like languages have in common. Each [`Language`] fills in the rest.
//!
//! ```text
//! or      = and { OR and }
//! and     = not { AND not }
//! not     = NOT not | test
//! test    = sum [ comparison sum | IS [NOT] NULL | [NOT] predicate ]
//! sum     = product { ( + | - ) product }
//! product = unary { ( * | / | % ) unary }
//! unary   = ( + | - ) unary | string | number | TRUE | FALSE | ( or ) | operand
//! ```

use super::error::{FilterError, excerpt};
use super::expression::{Expression, Kind};
use super::lexer::{Class, Lexer, Token};
use super::like::{MOST_WILD_RUN, Pattern};
use super::scalar::{Comparison, Number, Operator, Scalar};

pub(super) type Parsed<T = Expression> = Result<T, FilterError>;
type Rule = fn(&dyn Language, &mut Lexer<'_>) -> Parsed;

const COMPARISONS: [(&str, Comparison); 7] = [
    ("=", Comparison::Equal),
    ("<>", Comparison::NotEqual),
    ("!=", Comparison::NotEqual),
    ("<", Comparison::Less),
    ("<=", Comparison::LessOrEqual),
    (">", Comparison::Greater),
    (">=", Comparison::GreaterOrEqual),
];

pub(super) trait Language {
    /// Refuses what follows a value, if it is another language's operator.
    fn check_operator(&self, lexer: &Lexer<'_>) -> Parsed<()>;

    /// Refuses operands that the language cannot put in order.
    fn check_ordered(&self, _: &Lexer<'_>, _operator: Token<'_>, _operands: &[&Expression]) -> Parsed<()> {
        Ok(())
    }

    /// Parses any `[NOT] IN`, `[NOT] LIKE` or the like that follows `value`.
    fn predicate(&self, lexer: &mut Lexer<'_>, value: Expression) -> Parsed;

    /// Parses a name, a call, or a value of the language's own.
    fn operand(&self, lexer: &mut Lexer<'_>) -> Parsed;

    /// Whether a token that starts like a number is one. If not, it is an operand.
    fn is_number(&self, _: Token<'_>) -> bool {
        true
    }

    /// A number's value, if it has one, and what it is meant to be.
    fn number(&self, text: &str, sign: i8) -> (Option<Number>, &'static str) {
        decimal(text, sign)
    }
}

/// Parses all that is left, as a condition. `what` is the language's word for it.
pub(super) fn whole_condition(language: &dyn Language, lexer: &mut Lexer<'_>, what: &str) -> Parsed {
    let start = lexer.peek();
    let whole = or(language, lexer)?;
    if lexer.peek().class != Class::End {
        return Err(lexer.expected(&format!("an operator or the end of the {what}")));
    }
    condition(lexer, start, whole)
}

pub(super) fn or(language: &dyn Language, lexer: &mut Lexer<'_>) -> Parsed {
    junction(language, lexer, "OR", and, Expression::Or)
}

fn and(language: &dyn Language, lexer: &mut Lexer<'_>) -> Parsed {
    junction(language, lexer, "AND", not, Expression::And)
}

fn junction(
    language: &dyn Language,
    lexer: &mut Lexer<'_>,
    word: &str,
    operand: Rule,
    join: fn(Vec<Expression>) -> Expression,
) -> Parsed {
    let start = lexer.peek();
    let first = operand(language, lexer)?;
    if !lexer.peek().is(word) {
        return Ok(first);
    }
    let mut operands = vec![condition(lexer, start, first)?];
    while lexer.accept(word)? {
        operands.push(next_condition(language, lexer, operand)?);
    }
    Ok(join(operands))
}

fn not(language: &dyn Language, lexer: &mut Lexer<'_>) -> Parsed {
    if !lexer.peek().is("NOT") {
        return test(language, lexer);
    }
    lexer
        .nested(|lexer| next_condition(language, lexer, not))
        .map(|operand| Expression::Not(Box::new(operand)))
}

fn next_condition(language: &dyn Language, lexer: &mut Lexer<'_>, rule: Rule) -> Parsed {
    let start = lexer.peek();
    let expression = rule(language, lexer)?;
    condition(lexer, start, expression)
}

fn condition(lexer: &Lexer<'_>, start: Token<'_>, expression: Expression) -> Parsed {
    let found = match expression.kind() {
        Kind::Any | Kind::Bool => return Ok(expression),
        Kind::Number => "a number",
        Kind::Text => "a string",
    };
    Err(lexer.error(start, format!("expected a condition that is true or false, found {found}")))
}

fn test(language: &dyn Language, lexer: &mut Lexer<'_>) -> Parsed {
    let value = sum(language, lexer)?;
    let operator = lexer.peek();
    language.check_operator(lexer)?;
    if let Some(comparison) = lexer.accept_any(&COMPARISONS)? {
        let other = sum(language, lexer)?;
        if comparison.needs_order() {
            language.check_ordered(lexer, operator, &[&value, &other])?;
        }
        return Ok(Expression::Compare(Box::new(value), comparison, Box::new(other)));
    }
    if lexer.accept("IS")? {
        let negated = lexer.accept("NOT")?;
        lexer.require("NULL", "NULL after IS or IS NOT")?;
        return Ok(Expression::IsNull(Box::new(value)).negated_if(negated));
    }
    language.predicate(lexer, value)
}

pub(super) fn sum(language: &dyn Language, lexer: &mut Lexer<'_>) -> Parsed {
    arithmetic(language, lexer, &[("+", Operator::Add), ("-", Operator::Subtract)], product)
}

fn product(language: &dyn Language, lexer: &mut Lexer<'_>) -> Parsed {
    let operators = [("*", Operator::Multiply), ("/", Operator::Divide), ("%", Operator::Remainder)];
    arithmetic(language, lexer, &operators, unary)
}

fn arithmetic(
    language: &dyn Language,
    lexer: &mut Lexer<'_>,
    operators: &[(&str, Operator)],
    operand: Rule,
) -> Parsed {
    let first = operand(language, lexer)?;
    let mut steps = Vec::new();
    while let Some(operator) = lexer.accept_any(operators)? {
        steps.push((operator, operand(language, lexer)?));
    }
    Ok(if steps.is_empty() { first } else { Expression::Arithmetic(Box::new(first), steps) })
}

fn unary(language: &dyn Language, lexer: &mut Lexer<'_>) -> Parsed {
    let token = lexer.peek();
    let value = match token.class {
        Class::Symbol if token.is("+") => return lexer.nested(|lexer| signed(language, lexer, 1)),
        Class::Symbol if token.is("-") => return lexer.nested(|lexer| signed(language, lexer, -1)),
        Class::Symbol if token.is("(") => {
            let inner = lexer.nested(|lexer| or(language, lexer))?;
            return lexer.require(")", "an operator or `)`").map(|()| inner);
        }
        Class::Number if language.is_number(token) => return number(language, lexer, 1),
        Class::SingleQuoted => Scalar::Text(token.unquoted().into()),
        Class::Word if token.is("TRUE") => Scalar::Bool(true),
        Class::Word if token.is("FALSE") => Scalar::Bool(false),
        _ => return language.operand(lexer),
    };
    lexer.advance().map(|_| value.into())
}

fn signed(language: &dyn Language, lexer: &mut Lexer<'_>, sign: i8) -> Parsed {
    // The least long has no positive twin, so a literal takes its sign before its range is checked.
    if lexer.peek().class == Class::Number {
        return number(language, lexer, sign);
    }
    let step = (Operator::Multiply, Scalar::exact(sign).into());
    Ok(Expression::Arithmetic(Box::new(unary(language, lexer)?), vec![step]))
}

fn number(language: &dyn Language, lexer: &mut Lexer<'_>, sign: i8) -> Parsed {
    let token = lexer.advance()?;
    let (number, wanted) = language.number(token.text, sign);
    let invalid = || lexer.error(token, format!("{} is not {wanted}", excerpt(token.text)));
    number.map(|number| Scalar::Number(number).into()).ok_or_else(invalid)
}

pub(super) fn decimal(text: &str, sign: i8) -> (Option<Number>, &'static str) {
    if !text.contains(['.', 'e', 'E']) {
        return (long(text, 10, sign), "a number that fits in a long");
    }
    let value = text.parse::<f64>().ok().filter(|value| value.is_finite());
    (value.map(|value| Number::Double(value * f64::from(sign))), "a number that fits in a double")
}

pub(super) fn long(digits: &str, radix: u32, sign: i8) -> Option<Number> {
    let magnitude = u64::from_str_radix(digits.trim_end_matches(['l', 'L']), radix).ok()?;
    let value = i128::from(magnitude) * i128::from(sign);
    i64::try_from(value).is_ok().then_some(Number::Exact(value))
}

/// The list after `IN`.
pub(super) fn list<T>(lexer: &mut Lexer<'_>, item: impl Fn(&mut Lexer<'_>) -> Parsed<T>) -> Parsed<Vec<T>> {
    lexer.require("(", "`(` after IN")?;
    let mut items = vec![item(lexer)?];
    while lexer.accept(",")? {
        items.push(item(lexer)?);
    }
    lexer.require(")", "`,` or `)`")?;
    Ok(items)
}

/// Any `ESCAPE` after a pattern.
pub(super) fn escape(
    lexer: &mut Lexer<'_>,
    string: impl FnOnce(&mut Lexer<'_>) -> Parsed<String>,
) -> Parsed<Option<char>> {
    if !lexer.accept("ESCAPE")? {
        return Ok(None);
    }
    let start = lexer.peek();
    string(lexer)?.parse().map(Some).map_err(|_| lexer.error(start, "ESCAPE takes exactly one character"))
}

pub(super) fn pattern(text: &str, escape: Option<char>) -> Result<Box<Pattern>, String> {
    let too_wild = || format!("a part between two `%` that has a `_` is over {MOST_WILD_RUN} characters");
    Pattern::new(text, escape).map(Box::new).ok_or_else(too_wild)
}

pub(super) fn string(lexer: &mut Lexer<'_>) -> Parsed<String> {
    if lexer.peek().class != Class::SingleQuoted {
        return Err(lexer.expected("a string in single quotes"));
    }
    Ok(lexer.advance()?.unquoted())
}
