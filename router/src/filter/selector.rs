//! The JMS message selector language, with the additions that Qpid JMS lets through.
//!
//! ```text
//! or      = and { OR and }
//! and     = not { AND not }
//! not     = NOT not | test
//! test    = sum [ ( = | <> | < | <= | > | >= ) sum | [NOT] BETWEEN sum AND sum | IS [NOT] NULL
//!               | [NOT] IN ( string { , string } ) | [NOT] LIKE string [ ESCAPE string ] ]
//! sum     = product { ( + | - ) product }
//! product = unary { ( * | / | % ) unary }
//! unary   = ( + | - ) unary | string | number | TRUE | FALSE | NULL | name | ( or )
//! ```

use super::error::{FilterError, excerpt};
use super::expression::{Expression, Kind};
use super::jms::JmsHeader;
use super::lexer::{Class, Lexer, Token};
use super::like::{MOST_WILD_RUN, Pattern};
use super::scalar::{Comparison, Number, Operator};
use super::subject::Field;

type Parsed<T = Expression> = Result<T, FilterError>;
type Rule = fn(&mut Lexer<'_>) -> Parsed;

const OPERATOR_WORDS: [&str; 8] = ["AND", "BETWEEN", "ESCAPE", "IN", "IS", "LIKE", "NOT", "OR"];
const COMPARISONS: [(&str, Comparison); 6] = [
    ("=", Comparison::Equal),
    ("<>", Comparison::NotEqual),
    ("<", Comparison::Less),
    ("<=", Comparison::LessOrEqual),
    (">", Comparison::Greater),
    (">=", Comparison::GreaterOrEqual),
];
/// Operators of other languages, and what to write instead.
const MISTAKES: [(&str, &str); 4] = [("==", "`=`"), ("!=", "`<>`"), ("&&", "AND"), ("||", "OR")];

pub(super) fn parse(text: &str) -> Parsed {
    let lexer = &mut Lexer::new(text)?;
    // A text of comments alone is not blank: it is more likely a mistake than a wish for everything.
    if text.trim_ascii().is_empty() {
        return Ok(Expression::Bool(true));
    }
    let start = lexer.peek();
    let selector = or(lexer)?;
    if lexer.peek().class != Class::End {
        return Err(lexer.expected("an operator or the end of the selector"));
    }
    condition(lexer, start, selector)
}

fn or(lexer: &mut Lexer<'_>) -> Parsed {
    junction(lexer, "OR", and, Expression::Or)
}

fn and(lexer: &mut Lexer<'_>) -> Parsed {
    junction(lexer, "AND", not, Expression::And)
}

fn junction(
    lexer: &mut Lexer<'_>,
    word: &str,
    operand: Rule,
    join: fn(Vec<Expression>) -> Expression,
) -> Parsed {
    let start = lexer.peek();
    let first = operand(lexer)?;
    if !lexer.peek().is(word) {
        return Ok(first);
    }
    let mut operands = vec![condition(lexer, start, first)?];
    while lexer.accept(word)? {
        operands.push(next_condition(lexer, operand)?);
    }
    Ok(join(operands))
}

fn not(lexer: &mut Lexer<'_>) -> Parsed {
    if !lexer.peek().is("NOT") {
        return test(lexer);
    }
    lexer.nested(|lexer| next_condition(lexer, not)).map(|operand| Expression::Not(Box::new(operand)))
}

fn next_condition(lexer: &mut Lexer<'_>, rule: Rule) -> Parsed {
    let start = lexer.peek();
    let expression = rule(lexer)?;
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

fn test(lexer: &mut Lexer<'_>) -> Parsed {
    let value = sum(lexer)?;
    let operator = lexer.peek();
    if let Some((wrong, right)) = MISTAKES.iter().find(|(wrong, _)| operator.is(wrong)) {
        return Err(lexer.error(operator, format!("selectors have no `{wrong}`: write {right}")));
    }
    if let Some(comparison) = lexer.accept_any(&COMPARISONS)? {
        let other = sum(lexer)?;
        if comparison.needs_order() {
            check_ordered(lexer, operator, &[&value, &other])?;
        }
        return Ok(Expression::Compare(Box::new(value), comparison, Box::new(other)));
    }
    if lexer.accept("IS")? {
        let negated = lexer.accept("NOT")?;
        lexer.require("NULL", "NULL after IS or IS NOT")?;
        return Ok(Expression::IsNull(Box::new(value)).negated_if(negated));
    }
    let negated = lexer.accept("NOT")?;
    if lexer.accept("BETWEEN")? {
        let low = sum(lexer)?;
        lexer.require("AND", "AND and the upper bound of BETWEEN")?;
        let operands = Box::new([value, low, sum(lexer)?]);
        check_ordered(lexer, operator, &(*operands).each_ref())?;
        Ok(if negated { Expression::Outside(operands) } else { Expression::Between(operands) })
    } else if lexer.accept("IN")? {
        Ok(value.one_of(strings(lexer)?).negated_if(negated))
    } else if lexer.accept("LIKE")? {
        Ok(Expression::Like(Box::new(value), pattern(lexer)?).negated_if(negated))
    } else if negated {
        Err(lexer.expected("BETWEEN, IN or LIKE after NOT"))
    } else {
        Ok(value)
    }
}

/// `day > '2024-01-01'` could never be true, so its subscription would lose every message in silence.
fn check_ordered(lexer: &Lexer<'_>, operator: Token<'_>, operands: &[&Expression]) -> Parsed<()> {
    if operands.iter().any(|operand| matches!(operand.kind(), Kind::Bool | Kind::Text)) {
        return Err(lexer.error(operator, "strings and booleans can be compared only with `=` and `<>`"));
    }
    Ok(())
}

fn strings(lexer: &mut Lexer<'_>) -> Parsed<Vec<Box<str>>> {
    lexer.require("(", "`(` after IN")?;
    let mut strings = vec![string(lexer)?.into()];
    while lexer.accept(",")? {
        strings.push(string(lexer)?.into());
    }
    lexer.require(")", "`,` or `)`")?;
    Ok(strings)
}

fn pattern(lexer: &mut Lexer<'_>) -> Parsed<Box<Pattern>> {
    let start = lexer.peek();
    let text = string(lexer)?;
    let escape = if lexer.accept("ESCAPE")? {
        let start = lexer.peek();
        let escape = string(lexer)?.parse::<char>();
        Some(escape.map_err(|_| lexer.error(start, "ESCAPE takes exactly one character"))?)
    } else {
        None
    };
    Pattern::new(&text, escape).map(Box::new).ok_or_else(|| {
        let problem = format!("a part between two `%` that has a `_` is over {MOST_WILD_RUN} characters");
        lexer.error(start, problem)
    })
}

fn string(lexer: &mut Lexer<'_>) -> Parsed<String> {
    if lexer.peek().class != Class::SingleQuoted {
        return Err(lexer.expected("a string in single quotes"));
    }
    Ok(lexer.advance()?.unquoted())
}

fn sum(lexer: &mut Lexer<'_>) -> Parsed {
    arithmetic(lexer, &[("+", Operator::Add), ("-", Operator::Subtract)], product)
}

fn product(lexer: &mut Lexer<'_>) -> Parsed {
    let operators = [("*", Operator::Multiply), ("/", Operator::Divide), ("%", Operator::Remainder)];
    arithmetic(lexer, &operators, unary)
}

fn arithmetic(lexer: &mut Lexer<'_>, operators: &[(&str, Operator)], operand: Rule) -> Parsed {
    let first = operand(lexer)?;
    let mut steps = Vec::new();
    while let Some(operator) = lexer.accept_any(operators)? {
        steps.push((operator, operand(lexer)?));
    }
    Ok(if steps.is_empty() { first } else { Expression::Arithmetic(Box::new(first), steps) })
}

fn unary(lexer: &mut Lexer<'_>) -> Parsed {
    let token = lexer.peek();
    let value = match token.class {
        Class::Symbol if token.is("+") => return lexer.nested(|lexer| signed(lexer, 1)),
        Class::Symbol if token.is("-") => return lexer.nested(|lexer| signed(lexer, -1)),
        Class::Symbol if token.is("(") => {
            let inner = lexer.nested(or)?;
            return lexer.require(")", "an operator or `)`").map(|()| inner);
        }
        Class::Number => return number(lexer, 1),
        Class::SingleQuoted => Expression::Text(token.unquoted().into()),
        Class::Word if token.is("TRUE") => Expression::Bool(true),
        Class::Word if token.is("FALSE") => Expression::Bool(false),
        Class::Word if token.is("NULL") => Expression::Null,
        Class::Word if OPERATOR_WORDS.iter().any(|word| token.is(word)) => {
            return Err(lexer.expected("a name or a value (put a name that is a keyword in double quotes)"));
        }
        Class::Word | Class::DoubleQuoted => {
            let name = token.unquoted();
            Expression::Field(
                JmsHeader::named(&name).map_or_else(|| Field::Property(name.into()), Field::Jms),
            )
        }
        Class::Symbol | Class::End => return Err(lexer.expected("a name or a value")),
    };
    lexer.advance().map(|_| value)
}

fn signed(lexer: &mut Lexer<'_>, sign: i8) -> Parsed {
    // The least long has no positive twin, so a literal takes its sign before its range is checked.
    if lexer.peek().class == Class::Number {
        return number(lexer, sign);
    }
    let step = (Operator::Multiply, Expression::Number(Number::Exact(sign.into())));
    Ok(Expression::Arithmetic(Box::new(unary(lexer)?), vec![step]))
}

fn number(lexer: &mut Lexer<'_>, sign: i8) -> Parsed {
    let token = lexer.advance()?;
    let exact = |digits: &str, radix| {
        let magnitude = u64::from_str_radix(digits.trim_end_matches(['l', 'L']), radix).ok()?;
        let value = i128::from(magnitude) * i128::from(sign);
        i64::try_from(value).is_ok().then_some(Number::Exact(value))
    };
    let (number, wanted) = match token.text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (exact(&token.text[2..], 16), "a hexadecimal number that fits in a long"),
        _ if token.text.contains(['.', 'e', 'E']) => {
            let value = token.text.parse::<f64>().ok().filter(|value| value.is_finite());
            (value.map(|value| Number::Double(value * f64::from(sign))), "a number that fits in a double")
        }
        [b'0', ..] => (exact(token.text, 8), "an octal number (it starts with 0) that fits in a long"),
        _ => (exact(token.text, 10), "a number that fits in a long"),
    };
    let invalid = || lexer.error(token, format!("{} is not {wanted}", excerpt(token.text)));
    number.map(Expression::Number).ok_or_else(invalid)
}
