//! Exception groups, and what `except*` does with them.

use foldhash::HashSet;

use super::classes::{BaseExceptionGroup, Exception, ExceptionGroup};
use super::members::fill;
use crate::prelude::*;

const MESSAGE: usize = 0;
const MEMBERS: usize = 1;
/// The `repr` of the sequence that the members came in, unless that was a list or a tuple.
const SEQUENCE_TEXT: usize = 2;

fn is_group(exception: &Value) -> bool {
    exception.is_a::<BaseExceptionGroup>()
}

pub fn members_of(group: &Value) -> Ref<Tuple> {
    group.member(MEMBERS).and_then(|members| members.into_ref().ok()).unwrap_or_else(Tuple::empty)
}

fn new_group(message: Value, members: Value, t: &mut Thread) -> PyResult<Value> {
    BaseExceptionGroup::class().as_value().call(&[message, members], t)
}

/// The classes that an `except` clause naming `classes` catches, or `None` if one is not an exception class.
fn exception_classes(classes: &Value) -> Option<Vec<&Ref<Type>>> {
    let classes = classes.downcast::<Tuple>().map_or(std::slice::from_ref(classes), |classes| classes.items());
    let is_exception = |class: &&Ref<Type>| class.is_subclass_of(BaseException::class());
    classes.iter().map(|class| class.downcast::<Type>().filter(is_exception)).collect()
}

enum Condition<'a> {
    Classes(Vec<&'a Ref<Type>>),
    Predicate(&'a Value),
    /// The addresses of exceptions that are not groups.
    Leaves(HashSet<usize>),
}

impl<'a> Condition<'a> {
    fn read(condition: &'a Value, t: &mut Thread) -> PyResult<Self> {
        if condition.is_callable(t) && !condition.is_a::<Type>() {
            return Ok(Condition::Predicate(condition));
        }
        exception_classes(condition).map(Condition::Classes).ok_or_else(|| {
            type_error("expected an exception type, a tuple of exception types, or a callable (other than a class)")
        })
    }

    fn holds(&self, exception: &Value, t: &mut Thread) -> PyResult<bool> {
        match self {
            Condition::Classes(classes) => Ok(classes.iter().any(|class| exception.class().is_subclass_of(class))),
            Condition::Predicate(predicate) => predicate.call1(exception, t)?.is_true(t),
            Condition::Leaves(leaves) => Ok(leaves.contains(&exception.id())),
        }
    }

    /// The part that matches, and the other part if it is wanted.
    fn split(&self, exception: &Value, wants_rest: bool, t: &mut Thread) -> PyResult<(Option<Value>, Option<Value>)> {
        t.check_stack(" in exceptiongroup_split_recursive")?;
        t.poll()?;
        if self.holds(exception, t)? {
            return Ok((Some(exception.clone()), None));
        }
        if !is_group(exception) {
            return Ok((None, wants_rest.then(|| exception.clone())));
        }
        let (mut matching, mut others) = (Vec::new(), Vec::new());
        for member in members_of(exception).items() {
            let (matched, rest) = self.split(member, wants_rest, t)?;
            matching.extend(matched);
            others.extend(rest);
        }
        Ok((part_of(exception, matching, t)?, part_of(exception, others, t)?))
    }
}

/// A group like `whole` with only these members.
fn part_of(whole: &Value, members: Vec<Value>, t: &mut Thread) -> PyResult<Option<Value>> {
    if members.is_empty() {
        return Ok(None);
    }
    let part = whole.call_method(name!("derive"), &[List::new(members)?.into()], t)?;
    if !is_group(&part) {
        return Err(type_error("derive must return an instance of BaseExceptionGroup"));
    }
    let (from, to) = (whole.convert::<&BaseException>(t)?, part.convert::<&BaseException>(t)?);
    from.traceback.get().into_iter().for_each(|traceback| to.traceback.set(traceback, t));
    to.context.replace(from.context.get(), t);
    to.set_cause(from.cause.get(), t);
    // This is no place to complain of notes that are not a sequence.
    if let Some(notes) = whole.find_attr(name!("__notes__"), t)?.filter(|notes| notes.is_sequence(t)) {
        part.set_attr(name!("__notes__"), List::new(notes.to_vec(t)?)?, t)?;
    }
    Ok(Some(part))
}

#[methods]
impl BaseExceptionGroup {
    fn __new__(class: &Ref<Type>, args: Args<'_>, t: &mut Thread) -> PyResult<Ref<BaseException>> {
        let args = args.positional();
        let [message, sequence] = args else {
            let given = args.len();
            return Err(type_error(format!("BaseExceptionGroup.__new__() takes exactly 2 arguments ({given} given)")));
        };
        if !message.is_a::<Str>() {
            let given = if message.is_none() { "None".to_owned() } else { message.type_name() };
            return Err(type_error(format!("BaseExceptionGroup.__new__() argument 1 must be str, not {given}")));
        }
        if !sequence.is_sequence(t) {
            return Err(type_error("second argument (exceptions) must be a sequence"));
        }
        let is_custom = !sequence.is_a::<List>() && !sequence.is_a::<Tuple>();
        let sequence_text = is_custom.then(|| sequence.repr(t).map(Value::from)).transpose()?;
        let members = sequence.to_tuple(t)?;
        if members.items().is_empty() {
            return Err(value_error("second argument (exceptions) must be a non-empty sequence"));
        }
        if let Some(index) = members.items().iter().position(|member| !member.is_a::<BaseException>()) {
            return Err(value_error(format!("Item {index} of second argument (exceptions) is not an exception")));
        }
        let class = match members.items().iter().all(Value::is_a::<Exception>) {
            true if class.is(BaseExceptionGroup::class()) => ExceptionGroup::class(),
            false if class.is(ExceptionGroup::class()) => {
                return Err(type_error("Cannot nest BaseExceptions in an ExceptionGroup"));
            }
            false if class.is_subclass_of(Exception::class()) => {
                return Err(type_error(format!("Cannot nest BaseExceptions in '{}'", class.full_name())));
            }
            _ => class,
        };
        let group = BaseException::create(class, Tuple::from_slice(args)?)?;
        fill(group.as_value(), MESSAGE, [Some(message.clone()), Some(members.into()), sequence_text], t);
        Ok(group)
    }

    fn __str__(this: &Value, t: &mut Thread) -> PyResult<TextBuf> {
        let (count, mut text) = (members_of(this).items().len(), TextBuf::new());
        text.push(&BaseExceptionGroup::message(this).str(t)?);
        write!(text, " ({count} sub-exception{})", if count > 1 { "s" } else { "" });
        Ok(text)
    }

    fn __repr__(this: &Ref<BaseException>, t: &mut Thread) -> PyResult<TextBuf> {
        let (group, members) = (this.as_value(), members_of(this.as_value()));
        let members = match (group.member(SEQUENCE_TEXT), this.arguments().items()) {
            (Some(text), _) => text.str(t)?,
            (None, [_, given]) if given.is_a::<List>() => {
                List::new(members.items().iter().cloned())?.as_value().repr(t)?
            }
            (None, _) => members.as_value().repr(t)?,
        };
        let mut text = TextBuf::new();
        for (part, after) in
            [(group.class().name(), "("), (BaseExceptionGroup::message(group).repr(t)?, ", "), (members, ")")]
        {
            text.push(&part);
            text.push(after);
        }
        Ok(text)
    }

    #[class_method]
    fn __class_getitem__(class: &Ref<Type>, args: &Value, t: &mut Thread) -> PyResult<Value> {
        crate::builtins::GenericAlias::of(class, args, t)
    }

    #[getter]
    fn message(this: &Value) -> Value {
        this.member(MESSAGE).into()
    }

    #[getter]
    fn exceptions(this: &Value) -> Ref<Tuple> {
        members_of(this)
    }

    #[setter]
    fn set_message(_: &Value, _: Option<&Value>) -> PyResult<()> {
        super::base::read_only()
    }

    #[setter]
    fn set_exceptions(_: &Value, _: Option<&Value>) -> PyResult<()> {
        super::base::read_only()
    }

    /// Make a group with the same message and other members. `split` and `subgroup` build their results with it.
    fn derive(this: &Value, excs: Value, t: &mut Thread) -> PyResult<Value> {
        new_group(BaseExceptionGroup::message(this), excs, t)
    }

    /// Give the part that meets the condition and the part that does not, with `None` for an empty one.
    fn split(this: &Value, matcher_value: &Value, t: &mut Thread) -> PyResult<(Option<Value>, Option<Value>)> {
        Condition::read(matcher_value, t)?.split(this, true, t)
    }

    /// Give the part that meets the condition, or `None`.
    fn subgroup(this: &Value, matcher_value: &Value, t: &mut Thread) -> PyResult<Option<Value>> {
        Ok(Condition::read(matcher_value, t)?.split(this, false, t)?.0)
    }
}

/// What `except* classes` takes from `rest`, and what it leaves. Either may be Python's `None`, as may `rest`.
///
/// A lone exception that matches is wrapped in a new group, which has no traceback yet.
pub fn split_for_except_star(rest: &Value, classes: &Value, t: &mut Thread) -> PyResult<(Value, Value)> {
    let listed = exception_classes(classes)
        .ok_or_else(|| type_error("catching classes that do not inherit from BaseException is not allowed"))?;
    if listed.iter().any(|class| class.is_subclass_of(BaseExceptionGroup::class())) {
        return Err(type_error("catching ExceptionGroup with except* is not allowed. Use except instead."));
    }
    match (Condition::Classes(listed).holds(rest, t)?, is_group(rest)) {
        (true, true) => return Ok((rest.clone(), Value::NONE)),
        (true, false) => return Ok((new_group("".into(), (rest,).into(), t)?, Value::NONE)),
        (false, false) => return Ok((Value::NONE, rest.clone())),
        (false, true) => {}
    }
    let pair = rest.call_method(name!("split"), std::slice::from_ref(classes), t)?;
    let class = rest.type_name();
    match pair.exact::<Tuple>().map(|pair| pair.items()) {
        Some([matched, rest, ..])
            if [matched, rest].iter().all(|part| part.is_none() || part.is_a::<BaseException>()) =>
        {
            Ok((matched.clone(), rest.clone()))
        }
        Some([_, _, ..]) => Err(type_error(format!("{class}.split must return exceptions or None"))),
        Some(short) => {
            Err(type_error(format!("{class}.split must return a 2-tuple, got tuple of size {}", short.len())))
        }
        None => Err(type_error(format!("{class}.split must return a tuple, not {}", pair.type_name()))),
    }
}

/// Whether `exception` is a part of `original` that no `raise` statement has touched since.
fn is_part_of(exception: &Value, original: &BaseException) -> bool {
    exception.downcast::<BaseException>().is_some_and(|exception| {
        let links = |of: &BaseException| [&of.traceback, &of.cause, &of.context].map(|link| link.peek().bits());
        links(exception) == links(original)
    })
}

/// What leaves a `try` with `except*` clauses, or Python's `None`.
///
/// `outcomes` has what the clauses raised and what none of them took, and may have `None`s.
pub fn regroup_raised(original: &Value, outcomes: &List, t: &mut Thread) -> PyResult<Value> {
    let mut outcomes = outcomes.to_vec(t)?;
    outcomes.retain(|outcome| !outcome.is_none());
    let Some(group) = original.downcast::<BaseException>().filter(|_| is_group(original)) else {
        // At most one clause ran.
        return Ok(outcomes.into_iter().next().into());
    };
    let (mut parts, mut raised): (Vec<_>, Vec<_>) =
        outcomes.into_iter().partition(|outcome| is_part_of(outcome, group));
    // These keep the leaves alive, and so their addresses distinct.
    let _parts = parts.clone();
    let mut leaves = HashSet::default();
    while let Some(part) = parts.pop() {
        t.poll()?;
        if is_group(&part) {
            parts.extend_from_slice(members_of(&part).items());
        } else {
            leaves.insert(part.id());
        }
    }
    raised.extend(Condition::Leaves(leaves).split(original, false, t)?.0);
    if raised.len() > 1 { new_group("".into(), List::new(raised)?.into(), t) } else { Ok(raised.pop().into()) }
}
