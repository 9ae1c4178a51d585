//! A value that goes blank when the time for checking it is up.
//!
//! A validator cannot be stopped, but it learns all about a value through these traits. Once they
//! give nothing, it has nothing left to match or descend into, and ends.

use std::borrow::Cow;
use std::cell::Cell;
use std::iter::{Map, TakeWhile};
use std::time::{Duration, Instant};

use jsonschema::JsonType;
use jsonschema::json::{Array, Json, Node, NodeIdentity, Object, SerdeJson};
use serde_json::Value;

const MAX_CHECK_TIME: Duration = Duration::from_secs(5);
/// Entering an object takes less time than reading the clock, so only one in so many reads it.
const OBJECTS_PER_READING: usize = 16;

thread_local! {
    /// `None` once it has been found to have passed. The validator makes nodes of property names by
    /// itself, so a node cannot carry this.
    static DEADLINE: Cell<Option<Instant>> = const { Cell::new(None) };
    static OBJECTS_ENTERED: Cell<usize> = const { Cell::new(0) };
}

/// A value whose checks, all together, have 5 s.
pub(crate) struct Subject<'a> {
    value: &'a Value,
    deadline: Instant,
}

impl<'a> Subject<'a> {
    pub(crate) fn new(value: &'a Value) -> Self {
        Self {
            value,
            deadline: Instant::now() + MAX_CHECK_TIME,
        }
    }

    /// `None` if the value went blank under the check, whose verdict then means nothing.
    pub(super) fn check<T>(&self, check: impl FnOnce(Timed<&'a Value>) -> T) -> Option<T> {
        DEADLINE.set(Some(self.deadline));
        let verdict = check(Timed(self.value));
        DEADLINE.get().map(|_| verdict)
    }
}

fn has_time<T>(_: &T) -> bool {
    let deadline = DEADLINE.get().filter(|it| Instant::now() < *it);
    DEADLINE.set(deadline);
    deadline.is_some()
}

fn may_enter<T>(object: &T) -> bool {
    let entered = (OBJECTS_ENTERED.get() + 1) % OBJECTS_PER_READING;
    OBJECTS_ENTERED.set(entered);
    match entered {
        0 => has_time(object),
        _ => DEADLINE.get().is_some(),
    }
}

pub(super) struct TimedJson;

#[derive(Clone, Copy)]
pub(super) struct Timed<T>(T);

/// The items of `I` as `T`, while there is time.
type InTime<I, T> =
    Map<TakeWhile<I, fn(&<I as Iterator>::Item) -> bool>, fn(<I as Iterator>::Item) -> T>;

fn in_time<I: Iterator, T>(items: I, convert: fn(I::Item) -> T) -> InTime<I, T> {
    items
        .take_while(has_time as fn(&I::Item) -> bool)
        .map(convert)
}

impl Json for TimedJson {
    type Node<'a> = Timed<&'a Value>;
    type PreparedKey = String;
    type StringBuffer = ();

    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> String {
        key.to_owned()
    }

    fn with_string_node<T>(
        buffer: &mut (),
        text: &str,
        check: impl FnOnce(Self::Node<'_>) -> T,
    ) -> T {
        SerdeJson::with_string_node(buffer, text, |value| check(Timed(value)))
    }
}

impl<'a> Node<'a, TimedJson> for Timed<&'a Value> {
    type Object = Timed<&'a serde_json::Map<String, Value>>;
    type Array = Timed<&'a [Value]>;
    type Number = &'a serde_json::Number;

    fn as_object(&self) -> Option<Self::Object> {
        Value::as_object(self.0).filter(may_enter).map(Timed)
    }

    fn as_array(&self) -> Option<Self::Array> {
        Value::as_array(self.0)
            .filter(has_time)
            .map(|items| Timed(items.as_slice()))
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        Value::as_str(self.0).filter(has_time).map(Cow::Borrowed)
    }

    fn as_number(&self) -> Option<Self::Number> {
        Value::as_number(self.0)
    }

    fn as_boolean(&self) -> Option<bool> {
        self.0.as_bool()
    }

    fn is_null(&self) -> bool {
        Value::is_null(self.0)
    }

    fn json_type(&self) -> JsonType {
        Node::<SerdeJson>::json_type(&self.0)
    }

    fn to_value(&self) -> Cow<'a, Value> {
        Cow::Borrowed(self.0)
    }

    fn identity(&self) -> Option<NodeIdentity> {
        Node::<SerdeJson>::identity(&self.0)
    }
}

impl<'a> Object<'a, TimedJson> for Timed<&'a serde_json::Map<String, Value>> {
    type Node = Timed<&'a Value>;
    type MemberName = &'a str;
    type MembersIter = InTime<serde_json::map::Iter<'a>, (&'a str, Self::Node)>;

    fn len(&self) -> usize {
        serde_json::Map::len(self.0)
    }

    fn get(&self, key: &String) -> Option<Self::Node> {
        serde_json::Map::get(self.0, key).map(Timed)
    }

    fn members(&self) -> Self::MembersIter {
        in_time(self.0.iter(), |(name, value)| (name.as_str(), Timed(value)))
    }
}

impl<'a> Array<'a, TimedJson> for Timed<&'a [Value]> {
    type Node = Timed<&'a Value>;
    type ElementsIter = InTime<std::slice::Iter<'a, Value>, Self::Node>;

    fn len(&self) -> usize {
        <[Value]>::len(self.0)
    }

    fn elements(&self) -> Self::ElementsIter {
        in_time(self.0.iter(), Timed)
    }
}
