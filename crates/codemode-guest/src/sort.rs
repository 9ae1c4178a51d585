//! The guest's `sort` and `toSorted` with a function. Nearly all of their time goes to calling that,
//! and a merge sort calls it less often than the engine's quicksort, above all on data that is in
//! order.

use rquickjs::function::{Rest, This};
use rquickjs::{Ctx, Function, Object, Result, Value};

use crate::handle::{Handle, Kind, Realm};
use crate::heap::Heap;

/// From this length on, it pays to ask whether two halves are in order already.
const MIN_CHECKED_RUN: usize = 32;

#[derive(Clone, Copy)]
enum Outcome {
    InPlace,
    Copy,
}

pub(crate) fn speed_up<'js>(ctx: &Ctx<'js>, heap: &'static Heap) -> Result<()> {
    let array: Object<'js> = ctx.globals().get("Array")?;
    let prototype: Object<'js> = array.get("prototype")?;
    for (name, outcome) in [("sort", Outcome::InPlace), ("toSorted", Outcome::Copy)] {
        let engines: Function<'js> = prototype.get(name)?;
        let method = move |This(this): This<Value<'js>>, Rest(given): Rest<Value<'js>>| {
            if let [compare] = given.as_slice()
                && this.is_array()
                && compare.is_function()
                && let Some(sorted) = sort(&this, compare, outcome, heap)?
            {
                return Ok(sorted);
            }
            engines.call((This(this), Rest(given)))
        };
        let method = Function::new(ctx.clone(), method)?;
        prototype.set(name, method.with_name(name)?.with_length(1)?)?;
    }
    Ok(())
}

/// `None` for an array that has holes or `undefined`, or is too long for the heap's room.
fn sort<'js>(
    array: &Value<'js>,
    compare: &Value<'js>,
    outcome: Outcome,
    heap: &Heap,
) -> Result<Option<Value<'js>>> {
    let realm = Realm::of(array.ctx());
    let (array, compare) = (realm.hold(array), realm.hold(compare));
    let length = array.length()?;
    let bytes_each = size_of::<Handle<'_, '_>>() + 2 * size_of::<u32>();
    let Some(_counted) = heap.lend(bytes_each.saturating_mul(length as usize)) else {
        return Ok(None);
    };
    let mut items = Vec::with_capacity(length as usize);
    for index in 0..length {
        let item = array.item(index)?;
        if matches!(item.kind(), Kind::Undefined) {
            return Ok(None);
        }
        items.push(item);
    }

    let mut order: Vec<_> = (0..length).collect();
    merge_sort(&mut order, &mut Vec::new(), &mut |left, right| {
        let verdict = compare.call([&items[left as usize], &items[right as usize]])?;
        Ok(verdict.to_number()? > 0.0)
    })?;

    let sorted = match outcome {
        Outcome::InPlace => array,
        Outcome::Copy => realm.array()?,
    };
    for (to, from) in (0..).zip(order) {
        let item = items[from as usize].clone();
        match outcome {
            Outcome::InPlace if to == from => {}
            Outcome::InPlace => sorted.set_item(to, item)?,
            Outcome::Copy => sorted.define_item(to, item)?,
        }
    }
    Ok(Some(sorted.to_value()))
}

/// It is stable. Unlike the standard library's, it can fail, and takes an order that contradicts
/// itself, as a guest's may.
fn merge_sort(
    items: &mut [u32],
    spare: &mut Vec<u32>,
    goes_after: &mut impl FnMut(u32, u32) -> Result<bool>,
) -> Result<()> {
    if items.len() < 2 {
        return Ok(());
    }
    let middle = items.len() / 2;
    merge_sort(&mut items[..middle], spare, goes_after)?;
    merge_sort(&mut items[middle..], spare, goes_after)?;
    if items.len() >= MIN_CHECKED_RUN && !goes_after(items[middle - 1], items[middle])? {
        return Ok(());
    }
    spare.clear();
    spare.extend_from_slice(&items[..middle]);
    let (mut left, mut right) = (0, middle);
    while left < middle && right < items.len() {
        // A branch on this would be guessed wrong half of the time.
        let takes_right = goes_after(spare[left], items[right])?;
        items[left + right - middle] = if takes_right {
            items[right]
        } else {
            spare[left]
        };
        right += usize::from(takes_right);
        left += usize::from(!takes_right);
    }
    items[left + right - middle..right].copy_from_slice(&spare[left..]);
    Ok(())
}
