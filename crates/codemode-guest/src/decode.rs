//! JSON text to guest values, in one pass, with large integers as `BigInt`.
//!
//! Data is mostly punctuation, short strings and short numbers. Those are read here, with less
//! ado than in serde_json, which gets every other string and number.

use std::borrow::Cow;

use codemode_advice::guest as advice;
use rquickjs::{BigInt, Ctx, Exception, Value};
use serde::Deserialize;
use serde_json::Number;

use crate::handle::{Handle, Key, Realm};

const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;
/// As in serde_json, which then says why.
const MAX_DEPTH: usize = 127;
const CACHED_KEYS: usize = 64;
const SHORT_STRING_BYTES: usize = 48;
/// With no more digits than this, a number's digits and its power of ten are exact as floats, and so
/// their quotient is rounded rightly.
const EXACT_DIGITS: usize = 15;

/// For what comes from the host.
pub(crate) fn decode<'js>(ctx: &Ctx<'js>, json: &[u8]) -> rquickjs::Result<Value<'js>> {
    read(ctx, json, MAX_SAFE_INTEGER).ok_or_else(|| {
        let cause = match serde_json::from_slice::<serde_json::Value>(json) {
            Ok(_) => "it does not fit in the engine".into(),
            Err(error) => error.to_string(),
        };
        Exception::throw_message(ctx, &advice::unreadable_result(&cause))
    })
}

/// As `JSON.parse` would, or `None` for whatever only the engine can judge.
pub(crate) fn parse<'js>(ctx: &Ctx<'js>, json: &[u8]) -> Option<Value<'js>> {
    read(ctx, json, u64::MAX)
}

fn read<'js>(ctx: &Ctx<'js>, json: &[u8], largest_number: u64) -> Option<Value<'js>> {
    let mut reader = Reader {
        realm: Realm::of(ctx),
        text: str::from_utf8(json).ok()?,
        at: 0,
        largest_number,
        keys: [const { None }; CACHED_KEYS],
    };
    let value = reader.value(0)?;
    reader.peek().is_none().then(|| value.to_value())
}

struct Reader<'a, 'js> {
    realm: Realm<'a, 'js>,
    text: &'a str,
    at: usize,
    /// An integer of a greater magnitude becomes a `BigInt`.
    largest_number: u64,
    /// Rows repeat their keys, and finding an atom costs more than comparing a key.
    keys: [Option<(&'a str, Key<'a, 'js>)>; CACHED_KEYS],
}

/// A string that is borrowed from the text unless it has escapes.
#[derive(Deserialize)]
struct Unescaped<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a, 'js> Reader<'a, 'js> {
    fn value(&mut self, depth: usize) -> Option<Handle<'a, 'js>> {
        match self.peek()? {
            b'{' if depth < MAX_DEPTH => self.object(depth + 1),
            b'[' if depth < MAX_DEPTH => self.array(depth + 1),
            b'"' => self.realm.string(&self.string()?).ok(),
            b't' => self.word("true").map(|()| self.realm.bool(true)),
            b'f' => self.word("false").map(|()| self.realm.bool(false)),
            b'n' => self.word("null").map(|()| self.realm.null()),
            _ => self.short_number().or_else(|| self.any_number()),
        }
    }

    fn array(&mut self, depth: usize) -> Option<Handle<'a, 'js>> {
        self.expect(b'[')?;
        let array = self.realm.array().ok()?;
        let mut index = 0;
        while !self.takes(b']') {
            if index > 0 {
                self.expect(b',')?;
            }
            array.define_item(index, self.value(depth)?).ok()?;
            index += 1;
        }
        Some(array)
    }

    fn object(&mut self, depth: usize) -> Option<Handle<'a, 'js>> {
        self.expect(b'{')?;
        let object = self.realm.object().ok()?;
        let mut is_first = true;
        while !self.takes(b'}') {
            if !std::mem::take(&mut is_first) {
                self.expect(b',')?;
            }
            let name = self.string()?;
            self.expect(b':')?;
            let value = self.value(depth)?;
            match name {
                Cow::Borrowed(name) => object.define(self.key(name)?, value).ok()?,
                Cow::Owned(name) => object.define(&self.realm.key(&name).ok()?, value).ok()?,
            }
        }
        Some(object)
    }

    fn key(&mut self, name: &'a str) -> Option<&Key<'a, 'js>> {
        let hash = name.bytes().fold(name.len(), |hash, byte| {
            hash.wrapping_mul(31).wrapping_add(byte.into())
        });
        let slot = &mut self.keys[hash % CACHED_KEYS];
        slot.take_if(|(cached, _)| *cached != name);
        match slot {
            Some((_, key)) => Some(key),
            None => Some(&slot.insert((name, self.realm.key(name).ok()?)).1),
        }
    }

    #[inline]
    fn string(&mut self) -> Option<Cow<'a, str>> {
        self.peek().filter(|&byte| byte == b'"')?;
        let start = self.at + 1;
        let mut first_bytes = self.text.as_bytes()[start..]
            .iter()
            .take(SHORT_STRING_BYTES);
        if let Some(length) = first_bytes.position(|byte| matches!(byte, b'"' | b'\\' | ..b' '))
            && self.text.as_bytes()[start + length] == b'"'
        {
            self.at = start + length + 1;
            return self.text.get(start..start + length).map(Cow::Borrowed);
        }
        self.by_serde().map(|Unescaped(text)| text)
    }

    /// One with no exponent and few digits. Nothing is consumed otherwise.
    fn short_number(&mut self) -> Option<Handle<'a, 'js>> {
        let text = &self.text.as_bytes()[self.at..];
        let unsigned = text.strip_prefix(b"-").unwrap_or(text);
        let (whole, rest) = split_digits(unsigned)?;
        let (fraction, rest) = match rest.strip_prefix(b".") {
            Some(rest) => split_digits(rest)?,
            None => (&[][..], rest),
        };
        if matches!(whole, [b'0', _, ..])
            || matches!(rest, [b'e' | b'E', ..])
            || whole.len() + fraction.len() > EXACT_DIGITS
        {
            return None;
        }
        let digits = whole.iter().chain(fraction);
        let mut number = digits.fold(0, |sum, digit| 10 * sum + i64::from(digit - b'0')) as f64;
        if !fraction.is_empty() {
            number /= 10_i64.pow(fraction.len() as u32) as f64;
        }
        self.at += text.len() - rest.len();
        let is_negative = unsigned.len() < text.len();
        Some(
            self.realm
                .number(if is_negative { -number } else { number }),
        )
    }

    fn any_number(&mut self) -> Option<Handle<'a, 'js>> {
        let number: Number = self.by_serde()?;
        let ctx = self.realm.ctx().clone();
        let big = match (number.as_u64(), number.as_i64()) {
            (Some(big), _) if big > self.largest_number => BigInt::from_u64(ctx, big),
            (_, Some(big)) if big.unsigned_abs() > self.largest_number => {
                BigInt::from_i64(ctx, big)
            }
            _ => return Some(self.realm.number(number.as_f64()?)),
        };
        Some(self.realm.hold(&*big.ok()?))
    }

    #[inline(never)]
    fn by_serde<T: Deserialize<'a>>(&mut self) -> Option<T> {
        let mut values = serde_json::Deserializer::from_str(self.text.get(self.at..)?).into_iter();
        let value = values.next()?.ok()?;
        self.at += values.byte_offset();
        Some(value)
    }

    fn word(&mut self, word: &str) -> Option<()> {
        let is_there = self.text.get(self.at..)?.starts_with(word);
        is_there.then(|| self.at += word.len())
    }

    fn expect(&mut self, byte: u8) -> Option<()> {
        self.takes(byte).then_some(())
    }

    fn takes(&mut self, byte: u8) -> bool {
        let is_there = self.peek() == Some(byte);
        if is_there {
            self.at += 1;
        }
        is_there
    }

    /// Moves on to the next byte that is not blank.
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                b' ' | b'\t' | b'\r' | b'\n' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }
}

/// `None` unless the text starts with a digit.
fn split_digits(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (count > 0).then(|| text.split_at(count))
}
