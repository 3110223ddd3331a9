"""The part of start-up that is written in Python: the importer of the embedded library, and what `__main__` needs."""

import _frozen_importlib as _bootstrap
import _frozen_importlib_external as _external
import _imp
import _io
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.readers import FileReader
    from types import CodeType
    from zipimport import zipimporter

LIBRARY: str = sys._stdlib_dir  # type: ignore[attr-defined]
_library_code: Callable[[str | None], CodeType | None] = _imp.library_code  # type: ignore[attr-defined]
_library_names: Callable[[], list[str]] = _imp.library_names  # type: ignore[attr-defined]
_library_path: Callable[[str], str | None] = _imp.library_path  # type: ignore[attr-defined]
_library_source: Callable[[str], str | None] = _imp.library_source  # type: ignore[attr-defined]

# Modules that are left out on purpose, and what a user knows each as.
_LEFT_OUT = {
    "_cdata": "ctypes in this build",
    "_interpreters": "subinterpreters; its threads run in parallel",
    "_remote_debugging": "looking into other processes",
    "_sqlite3": "sqlite3",
    "_ssl": "ssl",
    "_tkinter": "tkinter",
    "_tracemalloc": "tracemalloc",
    "_zstd": "Zstandard",
    "curses": "curses",
    "syslog": "syslog; logging.handlers.SysLogHandler works",
    "tkinter": "tkinter",
    "turtle": "tkinter",
}


def _module_name(path: object) -> str | None:
    """The dotted name that a file or folder of the library stands for. The library's own folder has an empty one."""
    if not isinstance(path, str) or not (path + "/").startswith(LIBRARY + "/"):
        return None
    return path[len(LIBRARY) :].strip("/").removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _is_package(name: str) -> bool:
    return (_library_path(name) or "").endswith("/__init__.py")


def source_at(path: object) -> str | None:
    """The source that a file name of the library, or of a frozen module, stands for."""
    if not isinstance(path, str):
        return None
    if path.startswith("<frozen "):
        return _library_source(path.removeprefix("<frozen ").removesuffix(">"))
    name = _module_name(path)
    return _library_source(name) if name and path.endswith(".py") else None


class LibraryLoader(_external.SourceLoader):
    """Loads one module of the embedded library."""

    def __init__(self, name: str, path: str) -> None:
        self.name = name
        self.path = path

    def get_filename(self, name: str | None = None) -> str:
        return self.path

    def get_source(self, name: str | None = None) -> str | None:
        return source_at(self.path)

    def get_code(self, name: str | None = None) -> CodeType | None:
        return _library_code(_module_name(self.path))

    def get_resource_reader(self, name: str | None = None) -> FileReader:
        from importlib.readers import FileReader

        return FileReader(self)  # type: ignore[arg-type]

    def get_data(self, path: str) -> bytes:
        source = source_at(path)
        if source is not None:
            return source.encode()
        with _io.open_code(path) as file:
            return file.read()


class LibraryFinder:
    """The path hook for the library's folder and for those of its packages."""

    def __init__(self, path: str) -> None:
        name = _module_name(path)
        if name is None or (name and not _is_package(name)):
            raise ImportError("not a folder of the embedded library", path=path)
        self.path = path
        self._prefix = name and name + "."

    def find_spec(self, fullname: str, target: object = None) -> _bootstrap.ModuleSpec | None:
        relative = _library_path(self._prefix + fullname.rpartition(".")[2])
        if relative is None:
            return None
        path = f"{LIBRARY}/{relative}"
        # Typeshed asks for a subclass of importlib.abc.Loader, which is too slow to import here.
        spec = _bootstrap.ModuleSpec(fullname, LibraryLoader(fullname, path), origin=path)  # type: ignore[arg-type]
        spec.has_location = True
        if path.endswith("/__init__.py"):
            spec.submodule_search_locations = [path.removesuffix("/__init__.py")]
        return spec

    def iter_modules(self, prefix: str = "") -> list[tuple[str, bool]]:
        """The names in this folder, and whether each is a package, for pkgutil."""
        inside = (name.removeprefix(self._prefix) for name in _library_names() if name.startswith(self._prefix))
        return [(prefix + name, _is_package(self._prefix + name)) for name in inside if "." not in name]

    def invalidate_caches(self) -> None:
        """The library never changes."""


def _find_in_archive(path: str) -> zipimporter:
    """The path hook for zip files, which imports zipimport only when the path leads into a file."""
    archive = path
    while archive and not _external._path_isdir(archive):  # type: ignore[attr-defined]
        if _external._path_isfile(archive):  # type: ignore[attr-defined]
            import zipimport

            return zipimport.zipimporter(path)
        archive = _external._path_split(archive)[0]  # type: ignore[attr-defined]
    raise ImportError("not a Zip file", path=path)


def _why_missing(name: str, path: list[str] | None) -> str:
    """The end of the message for a module that was not found."""
    if name in _LEFT_OUT:
        return f": pyweft does not support {_LEFT_OUT[name]}"
    extension = name.rpartition(".")[2] + ".cpython-"
    for folder in sys.path if path is None else path:
        # The search has just listed each folder.
        finder = sys.path_importer_cache.get(folder) if isinstance(folder, str) else None
        if any(file.startswith(extension) and file.endswith(".so") for file in getattr(finder, "_path_cache", ())):
            return ": it is a C extension, and pyweft does not support those"
    return ""


def is_importable(path: str) -> bool:
    """Whether a path is a folder or an archive that modules can be imported from."""
    return _external.PathFinder._path_importer_cache(path) is not None  # type: ignore[attr-defined]


def set_main_loader(path: str, is_compiled: bool) -> None:
    loader = _external.SourcelessFileLoader if is_compiled else _external.SourceFileLoader
    sys.modules["__main__"].__loader__ = loader("__main__", path)


def compiled_main_code(path: str) -> CodeType | None:
    return _external.SourcelessFileLoader("__main__", path).get_code("__main__")


def keep_source(code: CodeType, source: str, file_name: str) -> None:
    """Lets tracebacks show the lines of a program that is in no file."""
    import linecache

    linecache._register_code(code, source, file_name)  # type: ignore[attr-defined]


def site_builtin(name: str) -> object:
    """One of the builtins that importing site adds."""
    import builtins
    import site

    site.setquit()
    site.setcopyright()
    site.sethelper()
    return getattr(builtins, name)


_bootstrap._why_missing = _why_missing  # type: ignore[attr-defined]
sys.path_hooks[:0] = [LibraryFinder, _find_in_archive]
if getattr(sys.modules.get("__main__"), "__loader__", True) is None:
    sys.modules["__main__"].__loader__ = _bootstrap.BuiltinImporter

# Debuggers skip the import system by the module name of its frames.
__name__ = "importlib._embedded"
