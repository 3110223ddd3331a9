//! The table of methods that all three classes have.

use super::case::{self, Case};
use super::edit::{self, Side};
use super::search::{self, Bound};
use super::{Operand, iterator, percent, sequence, split};
use crate::builtins::ByteArray;
use crate::prelude::*;
use crate::text::Direction::{Backward, Forward};
use crate::text::unicode;

macro_rules! common_methods {
    ($($class:ident $space:literal)*) => {$(
        #[methods(common_methods)]
        impl $class {
            fn __iter__(this: &Value) -> Value {
                iterator::over(this)
            }

            fn __getitem__(this: &Value, key: &Value, t: &mut Thread) -> PyResult<Value> {
                sequence::get_item(this, key, t)
            }

            fn __contains__(this: &Value, key: &Value, t: &mut Thread) -> PyResult<bool> {
                search::contains(this, key, t)
            }

            #[sequence]
            fn __mul__(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
                sequence::repeat(this, value, t)
            }

            #[sequence]
            fn __rmul__(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
                sequence::repeat(this, value, t)
            }

            fn __mod__(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
                percent::format(this, value, t)
            }

            fn __rmod__(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
                if value.is_a::<$class>() { percent::format(value, this, t) } else { Ok(Value::NOT_IMPLEMENTED) }
            }

            /// Where `sub` first occurs between `start` and `end`, or -1.
            fn find(
                this: &Value,
                sub: Operand<'_>,
                start: Nullable<Bound>,
                end: Nullable<Bound>,
                t: &mut Thread,
            ) -> PyResult<isize> {
                search::find(this, sub, (start, end), Forward, t)
            }

            /// Where `sub` first occurs between `start` and `end`. Raises ValueError if it does not.
            fn index(
                this: &Value,
                sub: Operand<'_>,
                start: Nullable<Bound>,
                end: Nullable<Bound>,
                t: &mut Thread,
            ) -> PyResult<usize> {
                search::index(this, sub, (start, end), Forward, t)
            }

            /// The pieces between separators, or between runs of white space. Only the first `maxsplit` count.
            fn split(
                this: &Value,
                #[named] sep: Nullable<&Value>,
                #[default(-1)] maxsplit: isize,
                t: &mut Thread,
            ) -> PyResult<Value> {
                split::split(this, sep.0, maxsplit, Forward, t)
            }

            /// What comes before the first separator, the separator, and what comes after.
            fn partition(this: &Value, sep: &Value, t: &mut Thread) -> PyResult<Value> {
                split::partition(this, sep, Forward, t)
            }

            /// Where `sub` last occurs between `start` and `end`, or -1.
            fn rfind(
                this: &Value,
                sub: Operand<'_>,
                start: Nullable<Bound>,
                end: Nullable<Bound>,
                t: &mut Thread,
            ) -> PyResult<isize> {
                search::find(this, sub, (start, end), Backward, t)
            }

            /// Where `sub` last occurs between `start` and `end`. Raises ValueError if it does not.
            fn rindex(
                this: &Value,
                sub: Operand<'_>,
                start: Nullable<Bound>,
                end: Nullable<Bound>,
                t: &mut Thread,
            ) -> PyResult<usize> {
                search::index(this, sub, (start, end), Backward, t)
            }

            /// The pieces between separators, or between runs of white space. Only the last `maxsplit` count.
            fn rsplit(
                this: &Value,
                #[named] sep: Nullable<&Value>,
                #[default(-1)] maxsplit: isize,
                t: &mut Thread,
            ) -> PyResult<Value> {
                split::split(this, sep.0, maxsplit, Backward, t)
            }

            /// What comes before the last separator, the separator, and what comes after.
            fn rpartition(this: &Value, sep: &Value, t: &mut Thread) -> PyResult<Value> {
                split::partition(this, sep, Backward, t)
            }

            /// How many times `sub` occurs between `start` and `end`, without overlaps.
            fn count(
                this: &Value,
                sub: Operand<'_>,
                start: Nullable<Bound>,
                end: Nullable<Bound>,
                t: &mut Thread,
            ) -> PyResult<usize> {
                search::count(this, sub, (start, end), t)
            }

            /// Whether the part between `start` and `end` starts with `prefix`, or with any in a tuple of them.
            fn startswith(
                this: &Value,
                prefix: &Value,
                start: Nullable<Bound>,
                end: Nullable<Bound>,
                t: &mut Thread,
            ) -> PyResult<bool> {
                search::has_affix(this, prefix, (start, end), Forward, t)
            }

            /// A copy without `prefix`, if it starts with that.
            fn removeprefix(this: &Value, prefix: Operand<'_>, t: &mut Thread) -> PyResult<Value> {
                edit::remove_affix(this, prefix, Side::Left, t)
            }

            /// Whether the part between `start` and `end` ends with `suffix`, or with any in a tuple of them.
            fn endswith(
                this: &Value,
                suffix: &Value,
                start: Nullable<Bound>,
                end: Nullable<Bound>,
                t: &mut Thread,
            ) -> PyResult<bool> {
                search::has_affix(this, suffix, (start, end), Backward, t)
            }

            /// A copy without `suffix`, if it ends with that.
            fn removesuffix(this: &Value, suffix: Operand<'_>, t: &mut Thread) -> PyResult<Value> {
                edit::remove_affix(this, suffix, Side::Right, t)
            }

            /// The lines, with their line breaks only if `keepends` is true.
            fn splitlines(
                this: &Value,
                #[named] #[default(false)] keepends: bool,
                t: &mut Thread,
            ) -> PyResult<Ref<List>> {
                split::lines(this, keepends, t)
            }

            /// The items one after another, with this between them.
            fn join(this: &Value, iterable: &Value, t: &mut Thread) -> PyResult<Value> {
                split::join(this, iterable, t)
            }

            /// A copy without any of `chars`, or else white space, at either end.
            fn strip(this: &Value, chars: Nullable<&Value>, t: &mut Thread) -> PyResult<Value> {
                edit::strip(this, chars.0, Side::Both, t)
            }

            /// A copy without any of `chars`, or else white space, at the start.
            fn lstrip(this: &Value, chars: Nullable<&Value>, t: &mut Thread) -> PyResult<Value> {
                edit::strip(this, chars.0, Side::Left, t)
            }

            /// A copy without any of `chars`, or else white space, at the end.
            fn rstrip(this: &Value, chars: Nullable<&Value>, t: &mut Thread) -> PyResult<Value> {
                edit::strip(this, chars.0, Side::Right, t)
            }

            /// A copy padded on both sides to `width`, with spaces or `fillchar`.
            fn center(this: &Value, width: isize, #[shown($space)] fillchar: Option<&Value>, t: &mut Thread) -> PyResult<Value> {
                edit::pad(this, width, fillchar, Side::Both, t)
            }

            /// A copy padded on the right to `width`, with spaces or `fillchar`.
            fn ljust(this: &Value, width: isize, #[shown($space)] fillchar: Option<&Value>, t: &mut Thread) -> PyResult<Value> {
                edit::pad(this, width, fillchar, Side::Right, t)
            }

            /// A copy padded on the left to `width`, with spaces or `fillchar`.
            fn rjust(this: &Value, width: isize, #[shown($space)] fillchar: Option<&Value>, t: &mut Thread) -> PyResult<Value> {
                edit::pad(this, width, fillchar, Side::Left, t)
            }

            /// A copy padded to `width` with zeros, which come after any sign.
            fn zfill(this: &Value, width: isize, t: &mut Thread) -> PyResult<Value> {
                edit::fill_with_zeros(this, width, t)
            }

            /// A copy in which each tab is spaces up to the next multiple of `tabsize`.
            fn expandtabs(this: &Value, #[named] #[default(8)] tabsize: i32, t: &mut Thread) -> PyResult<Value> {
                edit::expand_tabs(this, tabsize, t)
            }

            /// A copy in lower case.
            fn lower(this: &Value, t: &mut Thread) -> PyResult<Value> {
                case::convert(this, Case::Lower, t)
            }

            /// A copy in upper case.
            fn upper(this: &Value, t: &mut Thread) -> PyResult<Value> {
                case::convert(this, Case::Upper, t)
            }

            /// A copy with upper and lower case exchanged.
            fn swapcase(this: &Value, t: &mut Thread) -> PyResult<Value> {
                case::convert(this, Case::Swapped, t)
            }

            /// A copy in which only the first letter of each word is a capital.
            fn title(this: &Value, t: &mut Thread) -> PyResult<Value> {
                case::convert(this, Case::Title, t)
            }

            /// A copy in which only the first character is a capital.
            fn capitalize(this: &Value, t: &mut Thread) -> PyResult<Value> {
                case::convert(this, Case::Capitalized, t)
            }

            /// Whether it has cased characters, and is in lower case.
            fn islower(this: &Value, t: &mut Thread) -> PyResult<bool> {
                case::is_in_case(this, Case::Lower, t)
            }

            /// Whether it has cased characters, and is in upper case.
            fn isupper(this: &Value, t: &mut Thread) -> PyResult<bool> {
                case::is_in_case(this, Case::Upper, t)
            }

            /// Whether it has cased characters, and is in title case.
            fn istitle(this: &Value, t: &mut Thread) -> PyResult<bool> {
                case::is_in_case(this, Case::Title, t)
            }

            /// Whether it is all letters, and not empty.
            fn isalpha(this: &Value, t: &mut Thread) -> PyResult<bool> {
                case::consists_of(this, unicode::is_alpha, t)
            }

            /// Whether it is all letters and numbers, and not empty.
            fn isalnum(this: &Value, t: &mut Thread) -> PyResult<bool> {
                case::consists_of(this, unicode::is_alphanumeric, t)
            }

            /// Whether it is all white space, and not empty.
            fn isspace(this: &Value, t: &mut Thread) -> PyResult<bool> {
                case::consists_of(this, unicode::is_space, t)
            }

            /// Whether it is all digits, and not empty.
            fn isdigit(this: &Value, t: &mut Thread) -> PyResult<bool> {
                case::consists_of(this, unicode::is_digit, t)
            }

            /// Whether it is all ASCII, or empty.
            fn isascii(this: &Value, t: &mut Thread) -> bool {
                this.downcast::<Str>().map_or_else(|| super::read(this, t, <[u8]>::is_ascii), |text| text.is_ascii())
            }
        }
    )*};
}

common_methods!(Str "' '" Bytes "b' '" ByteArray "b' '");
