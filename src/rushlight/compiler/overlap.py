"""Start each all-reduce as soon as its gradients exist, so that it runs beside what follows."""

from collections import Counter

from rushlight.compiler.expand import Term
from rushlight.graph.communication import START
from rushlight.graph.elementwise import Elementwise
from rushlight.graph.joining import CONCATENATE


def overlapped(terms: list[Term]) -> list[Term]:
    """The same terms, with each start and its packing moved up to their last operand."""
    movable = {term for term in terms if term.op is START}
    if not movable:
        return terms
    readers = Counter(each for term in terms for each in term.operands)
    for term in reversed(terms):
        if term in movable:
            # A number, such as the weight, may serve every bucket.
            own = [each for each in term.operands if readers[each] == 1 or not each.shape]
            movable.update(filter(_packs, own))
    places: dict[Term, int] = {}
    barrier = -1
    for place, term in enumerate(terms):
        if term in movable or not term.operands:
            place = max([barrier, *(places[each] for each in term.operands)])
        elif term.op.has_effect:
            barrier = place
        places[term] = place
    return sorted(terms, key=places.__getitem__)


def _packs(term: Term) -> bool:
    return term.op.is_view or term.op is CONCATENATE or isinstance(term.op, Elementwise)
