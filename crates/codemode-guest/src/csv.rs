//! The native half of `CSV.parse`.

use codemode_advice::guest as advice;
use csv_core::{ReadFieldResult, ReaderBuilder};
use rquickjs::{Array, Ctx, Exception, Function, Object, Result};

use crate::encode::well_formed;

/// For `js/csv.js`.
pub(crate) fn natives<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let natives = Object::new(ctx.clone())?;
    natives.set("records", Function::new(ctx.clone(), records)?)?;
    Ok(natives)
}

/// Each field goes straight to the guest's heap, whose limit thus bounds a row.
fn records<'js>(ctx: Ctx<'js>, text: rquickjs::String<'js>, delimiter: u8) -> Result<Array<'js>> {
    let text = well_formed(text)? + "\n";
    let mut unread = text.as_bytes();
    let mut buffer = vec![0; text.len()];
    let mut reader = ReaderBuilder::new().delimiter(delimiter).build();
    let records = Array::new(ctx.clone())?;
    let mut fields = Array::new(ctx.clone())?;
    loop {
        let (result, read, written) = reader.read_field(unread, &mut buffer);
        let source = unread.split_off(..read).unwrap_or_default();
        let field = &buffer[..written];
        let spans_others = field
            .iter()
            .any(|&byte| is_break(byte) || byte == delimiter);
        match result {
            ReadFieldResult::Field { record_end } if !spans_others || is_closed(source, field) => {
                fields.set(fields.len(), str::from_utf8(field)?)?;
                if record_end {
                    records.set(records.len(), fields)?;
                    fields = Array::new(ctx.clone())?;
                }
            }
            _ if field.is_empty() => return Ok(records),
            _ => {
                let message = advice::open_quote_in_csv(records.len() + 1);
                return Err(Exception::throw_syntax(&ctx, &message));
            }
        }
    }
}

/// The reader would take any later quote for the closing one, and swallow the rows between.
fn is_closed(source: &[u8], field: &[u8]) -> bool {
    let quotes = |bytes: &[u8]| bytes.iter().filter(|&&byte| byte == b'"').count();
    matches!(source, [.., b'"', _]) && quotes(source) == 2 * quotes(field) + 2
}

fn is_break(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}
