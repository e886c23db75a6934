"""Compiles the Numba and Triton kernels of one file for fatscope, with no GPU.

fatscope runs this in the user's own Python. Standard input has a line of JSON for an optional
warm-up, and one for the request. `src/toolkit/python.rs` defines both, and the reply.
"""

import ast
import contextlib
import dataclasses
import faulthandler
import importlib
import importlib.machinery
import importlib.util
import json
import linecache
import os
import re
import sys
import sysconfig
import tokenize
import traceback
import types
from typing import Any

Json = dict[str, Any]

# The first and the last minor release of each package that this file is known to work with.
RELEASES = {"numba_cuda": ((0, 30), (0, 30)), "triton": ((3, 6), (3, 9))}
TRITON_TYPE = re.compile(r"(\*k?)?([iu]\d+|b?fp?\d+\w*)(:\d+)?|tensordesc<.*>")
NO_GPU = re.compile(r"(?i)CudaSupportError|driver|libcuda|no CUDA GPUs|not compiled with CUDA")
FILE_DIRECTIVE = re.compile(r'(?m)^\s*\.file\s+(\d+) (".*")')
SHARED_DECLARATION = re.compile(r"(?m)^\.(?:version|target|address_size) .*|^\.extern [^;]*;")
PRIVATE_SYMBOL = re.compile(
    r"(?m)^(?:\.visible |\.weak )?\.(?:global|const|func)\s+(?:\.\w+ (?:\d+ )?|\(.*?\) )*([\w$]+)"
)
LIBRARY_FOLDERS = (sysconfig.get_path("stdlib") + os.sep, sysconfig.get_path("platlib") + os.sep)
SourceLoader: Any = importlib.machinery.SourceFileLoader
REAL_GET_CODE, REAL_EXEC_MODULE = SourceLoader.get_code, SourceLoader.exec_module

request: Json = {"sm": 90, "suffix": "", "lines": False, "texts": {}}
texts: dict[str, str] = {}


class SignatureError(Exception):
    """A signature does not fit its kernel."""


@dataclasses.dataclass
class Instance:
    """One kernel with all of its arguments. Only instances of one `group` can share a module."""

    kernel: "Kernel"
    signature: str
    group: object
    arguments: Any


# Importing the user's file


def is_own(path: str) -> bool:
    is_installed = path.startswith(LIBRARY_FOLDERS) or "-packages" + os.sep in path
    return os.path.isabs(path) and (path == request.get("path") or not is_installed)


def get_code(loader: Any, name: str) -> Any:
    """Notes the text of each of the user's modules, and never trusts or writes their bytecode."""
    path = os.path.abspath(loader.path)
    if not is_own(path):
        return REAL_GET_CODE(loader, name)
    if path not in request["texts"]:
        with tokenize.open(path) as file:
            request["texts"][path] = file.read()
    text = texts[path] = request["texts"][path]
    linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)
    return compile(text, path, "exec", dont_inherit=True)


def exec_module(loader: Any, module: types.ModuleType) -> None:
    """Prepares each framework as soon as it is imported, so that the user's code decides when that is."""
    REAL_EXEC_MODULE(loader, module)
    if module.__name__ == "triton":
        TritonKernel.prepare(module)
    elif module.__name__ == "numba.cuda.dispatcher" and "numba_cuda" in loader.path:
        NumbaKernel.prepare(module)


def import_source(path: str) -> types.ModuleType:
    """Imports the file under its own name, or as a part of the package that it lies in."""
    folder, name = os.path.split(os.path.splitext(path)[0])
    sys.path.insert(0, folder)
    parts = [] if name == "__init__" else [re.sub(r"\W|^__main__$", "_", name)]
    while os.path.isfile(os.path.join(folder, "__init__.py")):
        folder, package = os.path.split(folder)
        parts.insert(0, package)
        sys.path[0] = folder
    name = ".".join(parts)
    if len(parts) > 1:
        importlib.import_module(name.rpartition(".")[0])
    if getattr(sys.modules.get(name), "__file__", None) == path:
        return sys.modules[name]
    loader = SourceLoader(name, path)
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(name, module)
    loader.exec_module(module)
    return module


# Kernels


def split_list(text: str) -> list[str]:
    items, depth = [""], 0
    for letter in text:
        depth += (letter in "([<") - (letter in ")]>")
        if letter == "," and depth == 0:
            items.append("")
        else:
            items[-1] += letter
    return [item.strip() for item in items if item.strip()]


class Kernel:
    package: str

    def __init__(self, name: str, function: types.FunctionType) -> None:
        self.name, self.function = name, function
        self.path = function.__code__.co_filename
        self.tree = ast.parse(texts.get(self.path, ""))
        definitions = [node for node in ast.walk(self.tree) if isinstance(node, ast.FunctionDef)]
        later = [node for node in definitions if node.lineno >= function.__code__.co_firstlineno]
        self.node = min(later, key=lambda node: node.lineno, default=None)
        self.body = ast.unparse(self.node.body) if self.node else ""  # type: ignore[arg-type]
        self.configurations: list[Json] = []
        self.constants: list[str] = []

    def is_entry(self) -> bool:
        raise NotImplementedError

    def declared(self) -> list[Instance]:
        """Returns the instances that the decorators give."""
        raise NotImplementedError

    def instance(self, items: list[str], is_recorded: bool = False) -> Instance:
        raise NotImplementedError

    def recorded(self, items: list[str]) -> list[Instance]:
        """Returns the instances that a recorded signature stands for."""
        return [self.instance(items, is_recorded=True)]

    def uses(self, name: str, *patterns: str) -> re.Match[str] | None:
        """Searches the kernel's body for a pattern, in which `@` stands for a parameter."""
        return re.search("|".join(patterns).replace("@", rf"\b{name}\b"), self.body)

    def sample(self, recorded: list[str]) -> str:
        """Guesses a signature, for the user to correct."""
        raise NotImplementedError

    @staticmethod
    def build(instances: list[Instance]) -> Json:
        raise NotImplementedError


class NumbaKernel(Kernel):
    package = "numba_cuda"

    @staticmethod
    def prepare(module: Any) -> None:
        """Has Numba compile for the requested GPU, and postpones what a decorator would compile."""

        def capability(_: object = None, cc: object = None) -> Any:
            return cc or (*divmod(request["sm"], 10), request["suffix"])

        def device() -> object:
            return types.SimpleNamespace(compute_capability=capability()[:2])

        def create(self: Any, function: object, targetoptions: Json, *more: Any, **named: Any) -> None:
            targetoptions["lineinfo"] = targetoptions.get("lineinfo") or request["lines"]
            real_create(self, function, targetoptions, *more, **named)
            self.postponed = []

        def postpone(self: Any, signature: object) -> Any:
            if sys._getframe(1).f_code.co_name != "_jit":
                raise RuntimeError("this launches or compiles a kernel, which needs the driver")
            self.postponed.append(signature)

        def disable(self: Any, value: bool = True) -> None:
            if not self.postponed:
                real_disable(self, value)

        dispatcher = module.CUDADispatcher
        real_create, real_disable = dispatcher.__init__, dispatcher.disable_compile
        dispatcher.__init__, dispatcher.compile, dispatcher.disable_compile = create, postpone, disable
        module.get_current_device = device
        importlib.import_module("numba.cuda.codegen").CUDACodeLibrary._ensure_cc = capability

    def __init__(self, name: str, dispatcher: Any) -> None:
        super().__init__(name, dispatcher.py_func)
        self.dispatcher = dispatcher
        code = self.function.__code__
        self.parameters = code.co_varnames[: code.co_argcount]
        self.constants = ["fastmath", "max_registers", "opt"]
        self.options = dict(dispatcher.targetoptions)
        for option in request.get("defines", {}).keys() & self.constants:
            text = request["defines"][option]
            if not re.fullmatch(r"\d+|True|False|None", text):
                raise SignatureError(f"the option `{option}` can be given only a number or a truth value")
            value = ast.literal_eval(text)
            self.options[option] = value if option == "max_registers" else bool(value)

    def is_entry(self) -> bool:
        is_called = re.search(rf"(?<!def )\b{self.name}\(", texts[self.path])
        is_launched = self.dispatcher.postponed or f"{self.name}[" in texts[self.path]
        return not self.dispatcher.targetoptions.get("device") and bool(is_launched or not is_called)

    def declared(self) -> list[Instance]:
        return [self.of_types(tuple(arguments)) for arguments in self.dispatcher.postponed]

    def named_types(self) -> Json:
        """Returns Numba's types, and the records that the kernel's module has a name for."""
        numba_types = importlib.import_module("numba.cuda.types")
        random = vars(sys.modules.get("numba.cuda.random", numba_types))
        known = {}
        for name, value in {**random, **self.function.__globals__, **vars(numba_types)}.items():
            if isinstance(value, importlib.import_module("numpy").dtype) and value.names:
                known[name] = importlib.import_module("numba.cuda.np.numpy_support").from_dtype(value)
            elif issubclass(value if isinstance(value, type) else type(value), numba_types.Type):
                known[name] = value
        return known

    def spell(self, kind: Any) -> str:
        """Writes a type as `type_of` reads it."""
        match type(kind).__name__:
            case "Array" if kind.ndim and kind.mutable:
                axes = [":"] * kind.ndim
                if kind.layout != "A":
                    axes[-1 if kind.layout == "C" else 0] = "::1"
                return f"{self.spell(kind.dtype)}[{', '.join(axes)}]"
            case "Array":
                return f'Array({self.spell(kind.dtype)}, {kind.ndim}, "{kind.layout}", readonly={not kind.mutable})'
            case "UniTuple":
                return f"UniTuple({self.spell(kind.dtype)}, {kind.count})"
            case "Tuple":
                return f"Tuple(({', '.join(map(self.spell, kind))}))"
            case "CPointer":
                return f"CPointer({self.spell(kind.dtype)})"
            case "Record":
                return str(max((name for name, it in self.named_types().items() if it == kind), default=kind))
        return "boolean" if str(kind) == "bool" else str(kind)

    def of_types(self, arguments: tuple[Any, ...]) -> Instance:
        group = [self.options.get(name) for name in ("fastmath", "debug", "opt", "lto", "max_registers")]
        return Instance(self, f"{self.name}({', '.join(map(self.spell, arguments))})", group, arguments)

    def instance(self, items: list[str], is_recorded: bool = False) -> Instance:
        if len(items) != len(self.parameters):
            raise SignatureError(f"it has {len(items)} types for ({', '.join(self.parameters)})")
        return self.of_types(tuple(self.type_of(item) for item in items))

    def type_of(self, text: str) -> Any:
        """Evaluates a type. A signature may come from someone else's link set, so nothing else may run."""
        numba_types = importlib.import_module("numba.cuda.types")
        plain = (ast.Name, ast.Subscript, ast.Slice, ast.Tuple, ast.Constant, ast.Call, ast.keyword, ast.Load)
        with contextlib.suppress(Exception):
            tree = ast.parse(text, mode="eval")
            if all(isinstance(node, plain) for node in ast.walk(tree.body)):
                found = eval(compile(tree, "<signature>", "eval"), {"__builtins__": {}, **self.named_types()})
                if isinstance(found, numba_types.Type):
                    return found
        raise SignatureError(f"`{text}` is not one of Numba's types, such as float32[::1] or int32")

    def sample(self, recorded: list[str]) -> str:
        return f"{self.name}({', '.join(map(self.guess, self.parameters))})"

    def guess(self, name: str) -> str:
        if self.uses(name, r"xoroshiro128p_\w+\(@"):
            return "xoroshiro128p_type[::1]"
        index = self.uses(name, r"@\[((?:[^][]|\[[^][]*\])*)\]")
        if not (index or self.uses(name, r"@\.(size|shape)", r"(len|atomic\.\w+)\(@")):
            return "int64" if self.uses(name, r"range\([^)]*@", r"[<>%]=? ?@") else "float32"
        axes = [int(axis) + 1 for axis in re.findall(rf"\b{name}\.shape\[(\d)\]", self.body)]
        dimensions = max([len(split_list(index[1])) if index else 1, *axes])
        is_index = self.uses(name, r"(\w\[|range\(|atomic\.\w+\(\w+, )@\[")
        return f"{'int32' if is_index else 'float32'}[{':, ' * (dimensions - 1)}::1]"

    @staticmethod
    def build(instances: list[Instance]) -> Json:
        cuda = importlib.import_module("numba.cuda")
        mangler = importlib.import_module("numba.cuda.itanium_mangler")
        modules: dict[str, None] = {}
        links: list[Any] = []
        built = []
        for instance in instances:
            assert isinstance(instance.kernel, NumbaKernel)
            options = dict(instance.kernel.options)
            options["link"] = list(options.get("link") or [])
            kernel = cuda.dispatcher._Kernel(instance.kernel.function, instance.arguments, **options)
            library = kernel.library
            # Numba's own name has a counter, which would make a new kernel of it on every save.
            symbol = mangler.mangle(instance.kernel.name, instance.arguments)
            modules.update((text.replace(kernel.entry_name, symbol), None) for text in library.llvm_strs)
            links += sorted(library._linking_files, key=lambda link: str(getattr(link, "name", link)))
            if library.needs_cudadevrt:
                links.append(importlib.import_module("numba.cuda.cudadrv.libs").get_cudalib("cudadevrt", static=True))
            built.append({"symbol": symbol, "signature": instance.signature})
        # NVRTC's LTO-IR has this flag as an error, and the linker refuses to mix that with a warning.
        library._llvm_strs = [
            text.replace('i32 2, !"Debug Info Version"', 'i32 1, !"Debug Info Version"') for text in modules
        ]
        library._ptx_cache.clear()
        is_lto = options["lto"] if request["lto"] is None else request["lto"]
        code = library.get_ltoir() if is_lto else library.get_asm_str().encode()
        files: list[Json] = []
        for link in dict.fromkeys(links):
            if isinstance(link, str):
                files.append({"path": link})
            else:
                data = link.data.encode() if isinstance(link.data, str) else link.data
                files.append({"path": link.name, "is_source": link.kind == "cu", "bytes": list(data)})
        own = os.path.dirname(cuda.dispatcher.__file__)
        extra = cuda.config.CUDA_NVRTC_EXTRA_SEARCH_PATHS
        return {
            "kind": "lto-ir" if is_lto else "ptx",
            "code": list(code),
            "instances": built,
            "links": files,
            "includes": [os.path.join(own, "memory_management"), *(extra.split(":") if extra else [])],
            "max_registers": options.get("max_registers"),
        }


class TritonKernel(Kernel):
    package = "triton"

    @staticmethod
    def prepare(triton: Any) -> None:
        """Gives Triton a driver that knows only the target, which modules often ask for on import."""

        class OfflineDriver:
            def get_current_target(self) -> Any:
                return triton.backends.compiler.GPUTarget("cuda", request["sm"], 32)

            def get_active_torch_device(self) -> Any:
                return importlib.import_module("torch").device("cuda", 0)

            def __getattr__(self, name: str) -> Any:
                raise RuntimeError(f"Triton's `{name}` needs the driver")

        triton.runtime.driver.set_active(OfflineDriver())

    def __init__(self, name: str, wrapper: Any) -> None:
        self.heuristics: Json = {}
        configurations = []
        while not hasattr(wrapper, "params"):
            configurations += [config.all_kwargs() for config in getattr(wrapper, "configs", [])]
            self.heuristics.update(getattr(wrapper, "values", {}))
            wrapper = wrapper.fn
        super().__init__(name, wrapper.fn)
        self.jit, self.configurations = wrapper, configurations
        self.selectors = ["config", f"config_{name}"] if configurations else []
        _, _, self.target, self.backend, _ = wrapper.create_binder()
        self.options = vars(self.backend.parse_options({}))
        self.constants = [*wrapper.arg_names, *self.options, *self.selectors]

    def is_entry(self) -> bool:
        is_used = len(re.findall(rf"\b{self.name}\b", ast.unparse(self.tree))) > 1
        is_called = re.search(rf"(?<!def )\b{self.name}\(", texts[self.path])
        has_result = re.search(r"\breturn \S", self.body)
        return f"{self.name}[" in texts[self.path] or not (is_used and is_called or has_result)

    def value_of(self, text: str) -> Any:
        language = importlib.import_module("triton.language")
        if text.startswith("tl.") and isinstance(getattr(language, text[3:], None), language.dtype):
            return getattr(language, text[3:])
        try:
            return ast.literal_eval(text)
        except (ValueError, SyntaxError):
            return self.function.__globals__.get(text, text)

    def spell(self, name: str, value: Any) -> str:
        if hasattr(value, "primitive_bitwidth"):
            return f"{name}=tl.{value.codegen_name()}"
        return f"{name}={getattr(value, '__name__', None) or repr(value)}"

    def launch_values(self) -> Json:
        """Returns the constants and options that a launch in the file spells out."""
        values: Json = {}
        for call in ast.walk(self.tree):
            if isinstance(call, ast.Call) and ast.unparse(call.func).startswith(self.name + "["):
                given = dict(zip(self.jit.arg_names, call.args, strict=False))
                given.update((word.arg, word.value) for word in call.keywords)
                constants = [it.name for it in self.jit.params if it.is_constexpr]
                for name in given.keys() & {*constants, *self.options}:
                    if (value := self.value_of(text := ast.unparse(given[name]))) != text:
                        values.setdefault(name, value)
        return values

    def fitting(self, given: Json) -> list[int]:
        """Returns the numbers of the configurations that agree with these values."""
        numbered = enumerate(self.configurations, 1)
        return [number for number, it in numbered if all(it.get(k, v) == v for k, v in given.items())]

    def gather(self, items: list[str], is_recorded: bool) -> tuple[dict[str, str], Json]:
        """Returns the types and the values that are known. Later sources override earlier ones."""
        names = [it.name for it in self.jit.params if not it.is_constexpr]
        kinds = {it.name: it.annotation_type for it in self.jit.params if it.annotation_type}
        given: Json = {}
        pairs = [re.findall(r"(?s)(?:(\w+)\s*=\s*)?(.+)", item)[0] for item in items]
        unnamed = [name for name in names if name not in dict(pairs)]
        for name, text in pairs + list(request["defines"].items()):
            if not name and not unnamed:
                raise SignatureError(f"it has too many types for ({', '.join(names)})")
            name = name or unnamed.pop(0)
            if name in names and TRITON_TYPE.fullmatch(text):
                kinds[name] = text
            elif name in self.jit.arg_names or name in self.options or name in self.selectors:
                given[name] = self.value_of(text)
                # The other options name files or pass arguments on, which a link set must not do.
                if name not in self.jit.arg_names and not isinstance(given[name], int | None):
                    raise SignatureError(f"the option `{name}` can be given only a number or a truth value")
                if name in names and given[name] == text:
                    raise SignatureError(f"`{text}` is not one of Triton's types, such as *fp32 or i32")
            elif name not in request["defines"]:
                raise SignatureError(f"`{name}` is neither a parameter nor an option of Triton")
        values = {it.name: it.default for it in self.jit.params if it.has_default and it.name not in kinds}
        if is_recorded:
            # Triton leaves an integer out of its code if that is 1.
            values = {**dict.fromkeys(set(names) - kinds.keys(), 1), **values, **self.launch_values()}
        number: Any = given.pop(self.selectors[1], given.pop("config", None)) if self.selectors else None
        if self.configurations and number is None:
            values.update(self.configurations[min(self.fitting(given), default=1) - 1])
        elif self.configurations:
            if number not in range(1, len(self.configurations) + 1):
                raise SignatureError(f"its configurations are 1 to {len(self.configurations)}")
            values.update(self.configurations[number - 1])
            given = {
                k: v for k, v in given.items() if k in request["defines"] or k not in self.configurations[number - 1]
            }
        values.update(given)
        for name, derive in self.heuristics.items():
            # A heuristic may need a value that only a launch has. The signature must then give its result.
            with contextlib.suppress(Exception):
                values.setdefault(name, derive(dict(values)))
        return kinds, values

    def declared(self) -> list[Instance]:
        try:
            return [self.instance([])]
        except SignatureError:
            return []

    def recorded(self, items: list[str]) -> list[Instance]:
        options = {name: self.value_of(text) for name, _, text in (item.partition("=") for item in items)}
        numbers = self.fitting({name: options.get(name) for name in ("num_warps", "num_stages", "maxnreg")})
        choices = [[f"config={number}"] for number in numbers] or [[]]
        return [self.instance(items + choice, is_recorded=True) for choice in choices]

    def describe(self, kinds: dict[str, str], values: Json) -> str:
        items = [self.spell(name, values[name]) if name in values else kinds[name] for name in self.jit.arg_names]
        options = sorted(values.keys() & self.options.keys() - set(self.jit.arg_names))
        items += [self.spell(name, values[name]) for name in options if values[name] != self.options[name]]
        return f"{self.name}({', '.join(items)})"

    def instance(self, items: list[str], is_recorded: bool = False) -> Instance:
        kinds, values = self.gather(items, is_recorded)
        if missing := [name for name in self.jit.arg_names if name not in kinds and name not in values]:
            raise SignatureError(f"it lacks {', '.join(missing)}")
        group = [values.get(name) for name in ("enable_fp_fusion", "ptx_options")]
        return Instance(self, self.describe(kinds, values), group, (kinds, values))

    def sample(self, recorded: list[str]) -> str:
        kinds, values = self.gather(recorded, bool(recorded))
        values.update(self.launch_values())
        for it in self.jit.params:
            if it.name not in kinds and it.name not in values:
                if it.is_constexpr:
                    values[it.name] = self.guess_value(it.name)
                else:
                    kinds[it.name] = self.guess_type(it.name)
        return self.describe(kinds, values)

    def guess_value(self, name: str) -> Any:
        if compared := self.uses(name, r"@ == ('\w+'|-?\d+)"):
            return ast.literal_eval(compared[1])
        if "dtype" in name.lower() or self.uses(name, r"\.to\(@\)", r"dtype=@"):
            return self.value_of("tl.float32")
        if re.match(r"(?i)(has|is|use|even)_", name) or self.uses(name, r"(if|not|and|or) @(:| and| or| else)"):
            return False
        return 0 if self.uses(name, r"@ (== _?[A-Z]|> 0\b)") else 64

    def guess_type(self, name: str) -> str:
        is_pointer = re.search(r"(?i:ptr|pointer)|^[A-Z](ut)?$", name) and name not in "MNKHZ"
        if not (is_pointer or self.uses(name, r"(load|store|atomic_\w+)\(@")):
            return "fp32" if re.search(r"scale|alpha|beta|eps|multiplier|^(p|lr)$", name) else "i32"
        if re.search(r"(?i)(\b|_)(idx|ids|indices|index|indptr|offsets|labels?|\w*lens?)(\b|_)", name):
            return "*i32"
        return "*fp16" if "dot(" in self.body else "*fp32"

    def compile(self, kinds: dict[str, str], values: Json) -> Any:
        signature, attributes = {}, {}
        for index, it in enumerate(self.jit.params):
            kind, _, divisor = ("constexpr" if it.name in values else kinds[it.name]).partition(":")
            signature[it.name] = kind
            is_aligned = kind.startswith("*") and not (it.do_not_specialize or it.do_not_specialize_on_alignment)
            if (divisor := divisor or ("16" if is_aligned else "1")) != "1":
                attributes[(index,)] = [["tt.divisibility", int(divisor)]]
        constants = {name: value for name, value in values.items() if name in signature}
        options = {"debug": bool(self.jit.debug), **{k: v for k, v in values.items() if k in self.options}}
        source = self.jit.ASTSource(self.jit, signature, constants, attributes)
        return importlib.import_module("triton").compile(source, target=self.target, options=options)

    @staticmethod
    def build(instances: list[Instance]) -> Json:
        built, modules = [], []
        for instance in instances:
            kernel = instance.kernel
            assert isinstance(kernel, TritonKernel)
            compiled, backend = kernel.compile(*instance.arguments), kernel.backend
            symbol = compiled.metadata.name
            others = [split_list(it.signature[len(kernel.name) + 1 : -1]) for it in instances if it.kernel is kernel]
            for place, item in enumerate(split_list(instance.signature[len(kernel.name) + 1 : -1])):
                if any(other[place : place + 1] != [item] for other in others):
                    symbol += "__" + re.sub(r"\W+", "_", item, flags=re.ASCII).strip("_")
            modules.append(re.sub(rf"(?<=\.entry ){compiled.metadata.name}\b", symbol, compiled.asm["ptx"]))
            stages = {it: compiled.asm[it] for it in ("ttir", "ttgir", "llir") if it in compiled.asm}
            stages["ptx"] = modules[-1]
            # Alone, a kernel has exactly the cubin of a launch, unless it had to be renamed.
            alone = (
                compiled.asm["cubin"] if symbol == compiled.metadata.name else assemble(backend, compiled, modules[-1])
            )
            built.append(
                {
                    "symbol": symbol,
                    "signature": instance.signature,
                    "shared": compiled.metadata.shared,
                    "stages": stages,
                    "cubin": list(alone),
                }
            )
        ptx = join_ptx(modules) if len(modules) > 1 else modules[0]
        code = assemble(backend, compiled, ptx) if len(modules) > 1 else alone
        return {"kind": "cubin", "code": list(code), "ptx": ptx, "instances": built}


def assemble(backend: Any, compiled: Any, ptx: str) -> Any:
    """Runs Triton's own ptxas, with the options of a compiled kernel."""
    options = {name: getattr(compiled.metadata, name) for name in ("enable_fp_fusion", "ptx_options")}
    return backend.make_cubin(ptx, {}, backend.parse_options(options), request["sm"])


def join_ptx(modules: list[str]) -> str:
    """Makes one module of several, by numbering their files together and renaming their private symbols."""
    files: dict[str, int] = {}
    declarations: dict[str, None] = {}
    bodies = []
    for index, text in enumerate(modules):
        text = re.sub(r"\.section\s+\.debug_(?!str)\w+\s*\{[^}]*\}", "", text)
        numbers = {old: files.setdefault(path, len(files) + 1) for old, path in FILE_DIRECTIVE.findall(text)}
        pieces = re.split(r"(?<=\.loc\t)(\d+)|(?<=inlined_at )(\d+)", FILE_DIRECTIVE.sub("", text))
        text = "".join(str(numbers[it]) if place % 3 else it for place, it in enumerate(pieces) if it)
        declarations.update(dict.fromkeys(SHARED_DECLARATION.findall(text)))
        text = SHARED_DECLARATION.sub("", text)
        names = "|".join([r"\$L__\w+", *map(re.escape, PRIVATE_SYMBOL.findall(text))])
        bodies.append(re.sub(rf"(?<![\w$])({names})(?![\w$])", rf"\1_{index}", text))
    return "\n".join([*declarations, *bodies, *(f".file {number} {path}" for path, number in files.items())])


def kernels_in(module: types.ModuleType) -> list[Kernel]:
    found: dict[int, Kernel] = {}
    for name, value in list(vars(module).items()):
        classes = {it.__name__ for it in type(value).__mro__}
        if "CUDADispatcher" in classes:
            importlib.import_module("numba_cuda")
            found.setdefault(id(value), NumbaKernel(name, value))
        elif "KernelInterface" in classes:
            found.setdefault(id(value), kernel := TritonKernel(name, value))
            # In `tuned = autotune(...)(base)`, `base` is no kernel of its own unless it is launched too.
            inner = found.get(id(kernel.jit))
            if kernel.jit is not value and inner and f"{inner.name}[" not in texts.get(inner.path, ""):
                del found[id(kernel.jit)]
    return list(found.values())


# The request


def parse_signature(text: str) -> tuple[str, list[str]]:
    name, _, rest = text.strip().partition("(")
    return name.strip(), split_list(rest.removesuffix(")"))


def choose_instances(kernels: dict[str, Kernel], reply: Json) -> list[Instance]:
    """Lists the file's kernels, and returns the instances to build. Those named last come first."""
    instances = []
    for text in request["instances"]:
        name, items = parse_signature(text)
        if name in kernels:
            try:
                instances.append(kernels[name].instance(items))
            except SignatureError as error:
                reply["failure"] = {
                    "kind": "signature",
                    "message": f"`{text}` does not fit `{name}`: {error}",
                    "kernel": name,
                }
        elif request["is_alone"]:
            reply["failure"] = {"kind": "signature", "message": f"there is no kernel `{name}`"}
    named = {instance.kernel for instance in instances}
    wanted = instances[-1:]
    for kernel in kernels.values():
        if kernel not in named and not (kernel.path == request["path"] and kernel.is_entry()):
            continue
        names = (kernel.name, kernel.function.__name__)
        recorded = [items for name, items in map(parse_signature, request["recorded"]) if name in names]
        own = kernel.declared() if kernel not in named or isinstance(kernel, NumbaKernel) else []
        for items in recorded:
            try:
                own += kernel.recorded(items)
            except SignatureError as error:
                reply["left_out"].append([f"{kernel.name}({', '.join(items)})", str(error)])
        instances += own
        reply["kernels"].append({
            "name": kernel.name,
            "function": kernel.function.__name__,
            "path": kernel.path,
            "line": kernel.node.lineno if kernel.node else 1,
            "sample": kernel.sample(recorded[0] if recorded else []),
            "has_signature": bool(own) or kernel in named,
            "configurations": [" ".join(f"{k}={v}" for k, v in it.items() if (k, v) != ("num_ctas", 1)) for it in kernel.configurations],
        })  # fmt: skip
        reply["constants"] += kernel.constants
    distinct = list({instance.signature: instance for instance in instances}.values())
    first = (wanted + distinct)[:1]
    chosen = [it for it in distinct if (it.kernel.package, it.group) == (first[0].kernel.package, first[0].group)]
    reply["apart"] = [it.signature for it in distinct if it not in chosen]
    return chosen


def places_in_numba(error: BaseException) -> list[tuple[str, int | None]]:
    """Returns the user's lines that Numba was at. Some of its typing errors name none."""
    places = []
    for frame, _ in traceback.walk_tb(error.__traceback__):
        at: Any = getattr(frame.f_locals.get("self"), "loc", None)
        if getattr(at, "filename", None) in texts:
            places.append((at.filename, at.line))
    return places


def describe_failure(error: BaseException, is_importing: bool) -> Json:
    """Finds the user's line of an exception, and its likely cause."""
    frames = traceback.extract_tb(error.__traceback__)
    places = [(frame.filename, frame.lineno) for frame in frames if frame.filename in texts]
    is_ours = frames[-1].filename == serve.__code__.co_filename or not (places or is_importing)
    message = f"{type(error).__name__}: {error}"
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno))
        message = f"{type(error).__name__}: {error.msg}"
    cause: Any = error
    # Triton nests an error for each call, with a line that counts from the function's `def`.
    while hasattr(cause, "node") and getattr(cause, "src", None):
        for path, text in texts.items():
            if (at := text.find(cause.src.splitlines()[0])) >= 0:
                places.append((path, text.count("\n", 0, at) + getattr(cause.node, "lineno", 1)))
        message = cause.error_message or str(cause.__cause__ or type(cause).__name__)
        cause = cause.__cause__
    if not is_importing:
        places = places_in_numba(error) + places
        named = re.findall(r'File "(.+)", line (\d+)', message + str(getattr(error, "msg", "")))
        places += [(os.path.abspath(path), int(line)) for path, line in named if os.path.abspath(path) in texts][:1]
        message = re.sub(r'(?s)Failed in \w+ mode pipeline[^\n]*\n|\nDuring: [^\n]*|\n+File ".*', "", message)
    kind = "import" if is_importing else "compile"
    if isinstance(error, SignatureError):
        kind, message = "signature", str(error)
    elif isinstance(error, ModuleNotFoundError):
        kind, message = "package", str(error.name)
    elif isinstance(error, SystemExit):
        kind = "exit"
    elif is_importing and NO_GPU.search(message) and not isinstance(error, (SyntaxError, NameError)):
        kind = "gpu"
    elif (
        is_ours
        and isinstance(error, (AttributeError, TypeError, ValueError, KeyError, ImportError))
        and not places[is_importing:]
    ):
        kind = "release"
    place = dict(zip(("path", "line"), places[-1], strict=True)) if places else {}
    return {"kind": kind, "message": re.sub(r"\x1b\[\d*m", "", message), **place}


def serve() -> Json:
    reply: Json = {"python": sys.executable, "version": sys.version_info[:2]}
    reply.update(kernels=[], constants=[], left_out=[])
    is_importing = True
    try:
        faulthandler.dump_traceback_later(request["import_seconds"], exit=True)
        module = import_source(request["path"])
        faulthandler.cancel_dump_traceback_later()
        is_importing = False
        instances = choose_instances({kernel.name: kernel for kernel in kernels_in(module)}, reply)
        if instances and "failure" not in reply:
            reply["module"] = instances[0].kernel.build(instances)
    except BaseException as error:  # noqa: BLE001
        reply["failure"] = describe_failure(error, is_importing)
    reply["texts"] = list(texts.items())
    reply["packages"] = []
    for name in ("numpy", "torch", *RELEASES):
        if (package := sys.modules.get(name)) and not is_own(package.__file__ or ""):
            version = getattr(package, "__version__", "0.0")
            release = tuple(map(int, re.findall(r"\d+", version)[:2]))
            first, last = RELEASES.get(name, (release, release))
            known = "{}.{} to {}.{}".format(*first, *last) if first != last else "{}.{}".format(*first)
            reply["packages"].append(
                {"name": name, "version": version, "known": known, "is_known": first <= release <= last}
            )
    return reply


def warm_up(packages: list[str]) -> None:
    """Does the work that is the same for every save."""
    for name in packages:
        importlib.import_module(name)
    if "numba_cuda" in packages:
        request["lto"] = True
        kernel = NumbaKernel("warm", importlib.import_module("numba.cuda").jit(lambda values: None))
        kernel.build([kernel.instance(["float32[::1]"])])
    if "triton" in packages:
        importlib.import_module("triton.runtime.cache").triton_key()


def main() -> None:
    replies = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    faulthandler.enable()
    SourceLoader.get_code, SourceLoader.exec_module = get_code, exec_module
    for line in sys.stdin.buffer:
        message = json.loads(line)
        if "warm_up" in message:
            warm_up(message["warm_up"])
            continue
        request.update(message)
        sys.argv = [request["path"]]
        replies.write(json.dumps(serve()))
        replies.flush()
        sys.stdout.flush()
        # The user's threads and exit handlers must not hold up the result.
        os._exit(0)


main()
