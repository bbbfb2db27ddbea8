//! Arithmetic in operands, with the precedence of GNU as.

use tribunal_syntax::MAX_NESTING;

use super::Token;

/// From the loosest to the tightest.
const LEVELS: [&[&str]; 3] = [&["+", "-"], &["|", "&", "^"], &["*", "/", "%", "<<", ">>"]];

pub trait Environment {
    /// The value of a symbol, or of `.`.
    fn symbol(&mut self, name: &str) -> i64;
    /// `%function(argument)`.
    fn apply(&mut self, function: &str, argument: i64) -> Result<i64, String>;
}

/// Takes the longest expression from the front of `tokens`.
pub fn take(tokens: &mut &[Token], environment: &mut dyn Environment) -> Result<i64, String> {
    Reader { tokens, environment, depth: 0 }.binary(0)
}

pub fn whole(mut tokens: &[Token], environment: &mut dyn Environment) -> Result<i64, String> {
    let value = take(&mut tokens, environment)?;
    tokens.first().map_or(Ok(value), |extra| Err(format!("unexpected `{extra}`")))
}

struct Reader<'a, 't> {
    tokens: &'a mut &'t [Token],
    environment: &'a mut dyn Environment,
    depth: usize,
}

impl Reader<'_, '_> {
    fn binary(&mut self, level: usize) -> Result<i64, String> {
        let Some(symbols) = LEVELS.get(level) else { return self.unary() };
        let mut left = self.binary(level + 1)?;
        while let [Token::Symbol(symbol), rest @ ..] = *self.tokens
            && symbols.contains(symbol)
        {
            *self.tokens = rest;
            let right = self.binary(level + 1)?;
            let distance = u32::try_from(right).unwrap_or(u32::MAX);
            left = match *symbol {
                "+" => left.wrapping_add(right),
                "-" => left.wrapping_sub(right),
                "|" => left | right,
                "&" => left & right,
                "^" => left ^ right,
                "*" => left.wrapping_mul(right),
                "<<" => left.unbounded_shl(distance),
                ">>" => (left as u64).unbounded_shr(distance) as i64,
                _ if right == 0 => return Err("this divides by zero".into()),
                "/" => left.wrapping_div(right),
                _ => left.wrapping_rem(right),
            };
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<i64, String> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(format!("this nests more than {MAX_NESTING} deep"));
        }
        let value = match self.tokens.split_off_first().ok_or("a value is missing")? {
            Token::Number(number) => *number,
            Token::Word(name) => self.environment.symbol(name),
            Token::Symbol("+") => self.unary()?,
            Token::Symbol("-") => self.unary()?.wrapping_neg(),
            Token::Symbol("~") => !self.unary()?,
            Token::Symbol("!") => (self.unary()? == 0).into(),
            Token::Symbol("%") if let [Token::Word(function), Token::Symbol("("), ..] = *self.tokens => {
                self.tokens.split_off_first();
                let argument = self.unary()?;
                self.environment.apply(function, argument)?
            }
            Token::Symbol("(") => {
                let inner = self.binary(0)?;
                self.tokens.split_off_first().filter(|it| **it == Token::Symbol(")")).ok_or("a `)` is missing")?;
                inner
            }
            other => return Err(format!("expected a value, found `{other}`")),
        };
        self.depth -= 1;
        Ok(value)
    }
}
