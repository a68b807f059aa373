"""What follows the links: the vertices, and the seeds, which must be particles of the graph."""

from dataclasses import replace

from rankd.base.arrays import MAX_PARTICLES
from rankd.base.spelling import spell
from rankd.formats.ids import Ids
from rankd.formats.options import ReadOptions
from rankd.formats.read import side
from rankd.formats.read.directory import Directory
from rankd.formats.read.vertices import VertexFile
from rankd.graph.input import GraphInfo
from rankd.names.numbering import Names


def finish(graph: GraphInfo, options: ReadOptions, parts: int = 1) -> GraphInfo:
    """`graph` with its vertices, seeds and queries. Its labels are None for numbered links."""
    names = graph.labels if isinstance(graph.labels, Names) else None
    if names is not None:
        notes = graph.notes + _add_vertices(names, options)
        graph = replace(graph, particles=len(names), notes=notes)
    elif options.vertices is not None:
        vertices = VertexFile(options.vertices, options.encoding, parts)
        graph = replace(graph, particles=max(graph.particles, vertices.particles), labels=vertices)
    # Another part may have seen higher numbers; then the engine checks that seeds are particles.
    number = Directory(graph.labels, graph.particles if parts == 1 else MAX_PARTICLES).in_rows
    if options.personalize is not None:
        seeds = side.read_seeds(options.personalize, options.encoding, number, names)
        graph = replace(graph, seeds=seeds)
    if options.queries is not None:
        queries = side.read_queries(options.queries, options.encoding, number, options.missing)
        graph = replace(graph, queries=queries)
    return graph


def _add_vertices(names: Names, options: ReadOptions) -> list[str]:
    """Gives the notes for the user."""
    if options.vertices is None:
        return []
    linked, shared, option = len(names), False, spell("vertices")
    for rows in side.vertex_rows(options.vertices, options.encoding):
        if isinstance(names, Ids) and not linked:  # no link gave the ids a type
            names.kinds.add(rows.kind("name"))
        shared |= bool((names.intern(rows.names("name")) < linked).any())
    notes = [f"{option} added {len(names) - linked:,} particles with no link"]
    if linked and len(names) > linked and not shared:
        notes.append(f"{option} lists no linked name: for id,name give {spell('numbered', True)}")
    return notes
