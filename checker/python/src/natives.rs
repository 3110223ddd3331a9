//! What the checker knows of native operations.
//!
//! An operation is one step only if both pyweft and free-threaded CPython make it atomic. pyweft's side needs no list:
//! a step can end wherever native code polls or calls other native code, unless that is in a critical section.
//! [`TABLE`] has the operations that CPython makes in more steps than that.
//!
//! The table also has the operations whose state the checker sees by itself, because it is all in cells. Any other is
//! taken to use hidden state: that of its receiver, or else that of its module. So new native state is tracked unless
//! someone lists it here as [`Rule::Plain`].

use std::sync::LazyLock;

use foldhash::HashMap;
use pyweft_objects::native::{Owner, Signature};
use pyweft_objects::thread::Role;

use crate::code::digest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rule {
    /// It has no state, or keeps it in cells, in the world outside or in its own thread.
    Plain,
    /// It changes hidden state, unless it is a getter or is named as one.
    Hidden,
    /// It changes hidden state, whatever its name.
    Changes,
    /// As `Hidden`, under a lock of its own that makes it one step.
    Sealed,
    /// CPython takes the items of the argument at this place one by one, unless it is of one of these classes.
    Consumes(usize, &'static [&'static str]),
    /// As `Consumes(1, _)`, and those who read the receiver without its lock can find only some of the items used.
    Updates(&'static [&'static str]),
    /// CPython iterates over each argument that is a container, unless it is of one of these classes.
    Walks(&'static [&'static str]),
    /// CPython iterates over the namespace of each base class.
    WalksNamespaces,
    /// The list looks empty meanwhile to those who read it without its lock.
    Empties,
    /// It reads the clock.
    Clock,
    /// Its result depends on which thread calls it.
    Identity,
    /// It passes the gate, but changes nothing that another run could see.
    LeavesNoTrace,
    /// It sends a signal to a process.
    SignalsProcess,
    /// It sends a signal to a thread.
    SignalsThread,
    SetsClass,
    SetsBases,
    SetsClassAttribute,
    MakesClass,
    ListsSubclasses,
}

use Rule::*;

const VIEWS: &str = "dict_keys dict_items dict_values odict_keys odict_items odict_values";
const SET_LIKE: &[&str] = &["set", "dict"];
const LIST_LIKE: &[&str] = &["list", "set", "dict", "dict_keys", "dict_values", "dict_items"];
const MAPPINGS: &[&str] = &["dict", "collections.defaultdict", "collections.OrderedDict", "mappingproxy"];

/// Modules or classes, the names in them, and their rule. `*` is any name, a name with `=` is an assignment to that
/// attribute, and the first row that fits is the one that counts.
///
/// Two rules need no row. Whatever makes a sequence of an iterable, such as `tuple`, `str.join` or `f(*items)`, copies
/// only a list in one step. And `next` reads an iterator's place and writes it in two steps, for the iterators that
/// [`pyweft_modules::computation::itertools::counters_of`] knows.
#[rustfmt::skip]
const TABLE: &[(&str, &str, Rule)] = &[
    ("list", "sort", Empties),
    ("list", "__init__ extend __iadd__", Consumes(1, LIST_LIKE)),
    ("set", "update difference_update __ior__ __isub__", Updates(SET_LIKE)),
    ("set", "__init__ union intersection intersection_update difference symmetric_difference \
        symmetric_difference_update issubset", Consumes(1, SET_LIKE)),
    ("frozenset", "__new__ union intersection difference symmetric_difference issubset", Consumes(1, SET_LIKE)),
    ("set frozenset", "isdisjoint issuperset", Consumes(1, &["set"])),
    ("dict collections.OrderedDict", "fromkeys", Consumes(1, SET_LIKE)),
    ("dict collections.OrderedDict", "__init__", Consumes(1, MAPPINGS)),
    ("dict collections.OrderedDict", "update __ior__", Updates(MAPPINGS)),
    ("collections.defaultdict", "__init__", Consumes(2, MAPPINGS)),
    ("collections.OrderedDict", "copy __repr__ __eq__ __ne__ __or__ __ror__", Walks(&["dict"])),
    ("collections.deque", "__init__", Consumes(1, &[])),
    ("collections.deque", "extend extendleft __iadd__", Updates(&[])),
    ("collections.deque", "__repr__ __eq__ __ne__ __lt__ __le__ __gt__ __ge__", Walks(&["list", "set", "dict"])),
    (VIEWS, "__eq__ __ne__ __lt__ __le__ __gt__ __ge__ __and__ __rand__ isdisjoint", Walks(&["set", "dict"])),
    ("dict_items odict_items", "__or__ __ror__ __sub__ __rsub__", Walks(&["set", "dict"])),
    ("object type", "__dir__", WalksNamespaces),

    ("object", "__class__=", SetsClass),
    ("type", "__bases__= __abstractmethods__=", SetsBases),
    ("type", "__setattr__ __delattr__", SetsClassAttribute),
    ("type", "__new__", MakesClass),
    ("type", "__subclasses__", ListsSubclasses),
    ("time", "time time_ns monotonic monotonic_ns perf_counter perf_counter_ns clock_gettime clock_gettime_ns", Clock),
    ("datetime.datetime", "now utcnow", Clock),
    ("_thread", "get_ident get_native_id", Identity),
    ("_thread._local", "*", Identity),
    ("_asyncio", "_get_running_loop _set_running_loop all_tasks current_task get_event_loop get_running_loop", Identity),
    ("_asyncio _asyncio.Future _asyncio.FutureIter _asyncio.Task", "*", Plain),
    ("posix", "kill", SignalsProcess),
    ("_signal", "pthread_kill raise_signal", SignalsThread),
    ("_signal", "signal getsignal", LeavesNoTrace),
    ("posix", "access cpu_count getcwd getppid listdir lstat readlink sched_getaffinity stat uname", LeavesNoTrace),
    ("_thread", "stack_size", Changes),
    ("_random.Random", "getrandbits", Changes),
    ("_io.BufferedReader _io.BufferedWriter _io.BufferedRandom _io.TextIOWrapper _io.StringIO _io.BytesIO", "*", Sealed),

    ("object type NoneType ellipsis NotImplementedType bool int float complex str bytes tuple frozenset range slice \
        list dict set bytearray mappingproxy module function method code cell super property classmethod staticmethod \
        builtin_function_or_method method_descriptor wrapper_descriptor method-wrapper classmethod_descriptor \
        getset_descriptor member_descriptor types.GenericAlias types.SimpleNamespace typing.Union re.Pattern re.Match \
        collections.deque collections.OrderedDict collections.defaultdict collections._tuplegetter functools.partial \
        operator.attrgetter operator.itemgetter operator.methodcaller weakref.ReferenceType weakref.ProxyType \
        weakref.CallableProxyType _contextvars.ContextVar _struct.Struct _thread.lock _thread.RLock \
        _thread._ThreadHandle _queue.SimpleQueue pyweft.shield pyweft.timeout", "*", Plain),
    (VIEWS, "*", Plain),
    ("_decimal decimal decimal.Context decimal.ContextManager decimal.Decimal decimal.SignalDictMixin", "*", Plain),
    ("_pickle _pickle.Pickler _pickle.Unpickler _pickle.PicklerMemoProxy _pickle.UnpicklerMemoProxy pickle \
        pickle.PickleBuffer datetime datetime.date datetime.datetime datetime.time datetime.timedelta datetime.timezone \
        datetime.tzinfo datetime.IsoCalendarDate", "*", Plain),
    ("xml.etree.ElementTree.Element _elementtree._element_iterator _elementtree", "*", Plain),
    ("builtins _abc _bisect _blake2 _checker _codecs _collections _contextvars _functools _heapq _hmac _imp _io _json _md5 \
        _operator _queue _random _sha1 _sha2 _sha3 _sre _string _struct _thread _typing _warnings _weakref array binascii \
        cmath collections functools itertools marshal math operator posix pyweft re select time types typing unicodedata \
        weakref zlib", "*", Plain),
    ("_bz2 _lzma _multibytecodec _zstd", "*", Plain),
    ("sys", "_getframe _getframemodulename audit exc_info exception exit get_asyncgen_hooks getdefaultencoding \
        getfilesystemencodeerrors getfilesystemencoding getprofile getrefcount getsizeof gettrace intern is_finalizing \
        set_asyncgen_hooks set_coroutine_origin_tracking_depth setprofile settrace", Plain),
    ("_socket", "htonl htons inet_aton inet_ntoa inet_ntop inet_pton ntohl ntohs", Plain),
];

/// Besides those that start with `get` or `is`, the functions that only read hidden state.
const READERS: &str = "__contains__ __eq__ __getitem__ __hash__ __iter__ __len__ __length_hint__ __ne__ __repr__ \
    __await__ _checkClosed _count fileno readable seekable tell writable";

/// What the table says of one function.
#[derive(Clone, Copy)]
pub(crate) struct Native {
    pub rule: Rule,
    pub only_reads: bool,
    pub is_method: bool,
    /// A key for its module's hidden state, if that has any.
    pub module: Option<i64>,
}

fn is_listed(word: &str, words: &str) -> bool {
    words.contains(word) && words.split(' ').any(|listed| listed == word)
}

/// The rows for each module or class, in order.
static ROWS: LazyLock<HashMap<&str, Vec<(&str, Rule)>>> = LazyLock::new(|| {
    let mut rows = HashMap::<_, Vec<_>>::default();
    for (owners, names, rule) in TABLE {
        owners.split(' ').for_each(|owner| rows.entry(owner).or_default().push((*names, *rule)));
    }
    rows
});

/// Does once, before the runs part, what each would otherwise do on its first native call.
pub(crate) fn index_table() {
    LazyLock::force(&ROWS);
}

fn rule_for(owner: &str, name: &str) -> Rule {
    let mut rows = ROWS.get(owner).into_iter().flatten();
    rows.find(|(names, _)| *names == "*" || is_listed(name, names)).map_or(Hidden, |(_, rule)| *rule)
}

impl Native {
    fn of(signature: &Signature, role: Role) -> Native {
        let (class, name) = (signature.class(), signature.name);
        let owner = match signature.owner {
            Owner::Module(module) => module.to_owned(),
            Owner::Class(_) => class.map(|class| class.dotted_name()).unwrap_or_default(),
        };
        let module = if class.is_some() { owner.rsplit_once('.').map_or("builtins", |parts| parts.0) } else { &owner };
        let rule = if role == Role::Setter { rule_for(&owner, &format!("{name}=")) } else { rule_for(&owner, name) };
        let is_named_reader =
            ["get", "is"].iter().any(|verb| name.trim_start_matches('_').starts_with(verb)) || is_listed(name, READERS);
        Native {
            rule,
            only_reads: rule != Changes && (role == Role::Getter || (role == Role::Call && is_named_reader)),
            is_method: class.is_some(),
            module: (rule == Changes || rule_for(module, "") == Hidden).then(|| digest(module.as_bytes()).into()),
        }
    }
}

/// Remembers the row of each function.
#[derive(Default)]
pub(crate) struct Natives(HashMap<(usize, Role), Native>);

impl Natives {
    pub fn get(&mut self, signature: &'static Signature, role: Role) -> Native {
        *self.0.entry((std::ptr::from_ref(signature).addr(), role)).or_insert_with(|| Native::of(signature, role))
    }
}
