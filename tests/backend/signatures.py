"""Reads the kernels' parameters out of CUDA source, and says which arguments do not fit them."""

import re

DTYPES = {
    "bool": "bool",
    "u8": "uint8",
    "u16": "uint16",
    "u32": "uint32",
    "u64": "uint64",
    "i64": "int64",
    "float": "float32",
    "double": "float64",
}
SCALARS = {"i64": "int", "u64": "int", "double": "float"}  # launch.py packs nothing narrower
REINTERPRETED = {  # arrays that a kernel reads as another type, on purpose
    ("dots.limbs", "[]int64"),
    *((f"pick.{name}", kind) for name in ("table", "picked") for kind in ("[]uint32", "[]int64")),
}
KERNEL = re.compile(r"^\s*KERNEL (?:__launch_bounds__\(.*\)\s+)?(\w+)\(([^)]*)\)", re.MULTILINE)
MACRO = re.compile(r"^#define (\w+_KERNEL)\((.*)\) *\\\n((?:.*\\\n)*.*)", re.MULTILINE)


class Module:
    """`kernels` has a (type, name) for each parameter of each."""

    def __init__(self, text):
        self._text = _expanded(re.sub(r" *//.*|\bconst ", "", text))
        self.kernels = {
            name: [tuple(parameter.split()) for parameter in parameters.split(",")]
            for name, parameters in KERNEL.findall(self._text)
        }

    def fields(self, struct):
        """As (type, name), or None if there is no such struct."""
        name, _, item = struct.rstrip(">").partition("<")
        if not (found := re.search(rf"^struct {name} {{\n(.*?)^}};", self._text, re.M | re.S)):
            return None
        body = re.sub(r"\bT\b", item, found[1])
        return [
            (base + star + "*" * name.count("*"), name.strip(" *"))
            for base, star, names in re.findall(r"^    (\w+)(\*?) ([^(\n]+);$", body, re.M)
            for name in names.split(",")
        ]

    def size(self, declared):
        """In bytes, as launch.py packs it."""
        fields = None if declared.endswith("*") else self.fields(declared)
        return sum(self.size(field) for field, _ in fields) if fields else 8

    def misfits(self, kernel, kinds):
        """`kinds` are those of dry_run.py."""
        if kernel not in self.kernels:
            return [f"there is no kernel {kernel}"]
        return list(self._misfits(kernel, self.kernels[kernel], kinds, in_struct=False))

    def _misfits(self, owner, declarations, kinds, in_struct):
        if len(declarations) != len(kinds):
            yield f"{owner} takes {len(declarations)} values, and is given {len(kinds)}"
            return
        for (declared, name), kind in zip(declarations, kinds, strict=True):
            place = f"{owner}.{name}"
            if isinstance(kind, list) and declared[-1] != "*" and (fields := self.fields(declared)):
                yield from self._misfits(place, fields, kind, in_struct=True)
            elif isinstance(kind, list) or not self._fits(place, declared, kind, in_struct):
                yield f"{place} is {declared}, and is given {kind}"

    def _fits(self, place, declared, kind, in_struct):
        """An array is packed as a bare pointer in a struct, and as a Span elsewhere."""
        if declared == "Words":
            return not in_struct and (kind == "NoneType" or bool(re.match(r"\[].*(32|64)", kind)))
        if array := re.fullmatch(r"(\w+)\*" if in_struct else r"Span<(\w+)>", declared):
            if array[1] in DTYPES and kind.startswith("[]"):
                return kind == f"[]{DTYPES[array[1]]}" or (place, kind) in REINTERPRETED
            return kind.startswith("[]") or kind == "NoneType" or (in_struct and kind == "address")
        return kind == ("int" if f"enum {declared} : i64" in self._text else SCALARS.get(declared))


def _expanded(text):
    """With each use of a macro that defines a kernel spelled out."""
    for macro, parameters, body in MACRO.findall(text):
        text = text.replace(body, "")
        for arguments in re.findall(rf"^{macro}\((.*)\)", text, re.MULTILINE):
            use = body.replace("\\", "")
            for old, new in zip(parameters.split(", "), arguments.split(", "), strict=True):
                use = re.sub(rf"\b{old}\b", new, use)
            text += f"\n{use}"
    return text
