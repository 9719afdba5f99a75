import pytest
from hypothesis import given
from hypothesis import strategies as st

from passgate.analysis.profile.names import short_name
from passgate.analysis.profile.origin import origin


@pytest.mark.parametrize(
    ("name", "short", "kind"),
    [
        ("a::b::Graph::Sort", "Graph::Sort", "project"),
        ("void std::sort<cc::Op**, bool (*)(int)>(cc::Op**)", "std::sort", "library"),
        ("std::vector<int, std::allocator<int> > cc::Collect<int>(int) const", "cc::Collect", "project"),
        ("cc::Op* const& std::max<cc::Op*>(cc::Op* const&)", "std::max", "library"),
        ("cc::(anonymous namespace)::Walk(int) [clone .cold]", "cc::Walk", "project"),
        ("(anonymous namespace)::Walk", "Walk", "project"),
        ("cc::Less::operator()(int, int) const", "Less::operator()", "project"),
        ("bool cc::operator< <int>(cc::Key<int>)", "cc::operator<", "project"),
        ("std::operator<< <std::char_traits<char> >", "std::operator<<", "library"),
        ("cc::Ref<int>::operator->", "Ref::operator->", "project"),
        ("cc::Ref<int>::operator bool() const", "Ref::operator bool", "project"),
        ("cc::P::Run(int) const::{lambda(int)#1}::operator()", "P::Run::{lambda#1}", "project"),
        (
            "std::_Function_handler<void (int), cc::P::Run()::{lambda(int)#2}>::_M_invoke",
            "P::Run::{lambda#2}",
            "project",
        ),
        ("std::find_if<int*, cc::P::Run()::{lambda(int)#1}>", "std::find_if", "library"),
        ("std::__detail::_Map_base<int, int>::operator[]", "std::_Map_base::operator[]", "library"),
        ("cc::Op::Name[abi:cxx11]", "Op::Name", "project"),
        ("operator new[](unsigned long)", "operator new[]", "allocator"),
        ("cfree@GLIBC_2.2.5", "cfree", "allocator"),
        ("free_dead_ops", "free_dead_ops", "project"),
        ("[libx.so]", "[libx.so]", "unknown"),
        ("LazyCompile:~f a.<anonymous>:1", "LazyCompile:~f a.<anonymous>:1", "project"),
    ],
)
def test_short_name_and_origin(name, short, kind):
    assert (short_name(name), origin(name, "")) == (short, kind)


@given(st.lists(st.sampled_from([*"<>() *@", "::", "a", "operator", "{lambda", "(anonymous namespace)"]), min_size=1))
def test_broken_names_never_grow(parts):
    assert len(short_name("".join(parts))) <= len("".join(parts))
