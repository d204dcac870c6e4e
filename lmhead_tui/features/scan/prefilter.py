"""Find the few words of a text in which a sought token can occur, without tokenising it.

A token can only come from text that spells it, or from a character that the tokenizer changes.
Both are found by a string search. The text is then cut at seams, which are spaces that no token
crosses, so that the words between two seams give the same tokens alone as in their place.
Whatever cannot be shown to be safe gives up speed, and never a find.
"""

import re
from collections.abc import Iterable, Set
from string import ascii_lowercase
from typing import TYPE_CHECKING, Any

import numpy as np
import regex
from ahocorasick_rs import BytesAhoCorasick, Implementation
from numpy.typing import NDArray

from lmhead_tui.vocabulary.spelling import METASPACE, Spelling, steps_of
from lmhead_tui.vocabulary.table import TOKEN_END, Vocabulary

if TYPE_CHECKING:
    from tokenizers import Tokenizer

Offsets = NDArray[np.int64]
SEPARATOR = bytes([TOKEN_END])
"""Stands before and after each text of a block."""

_ASCII = bytes(range(128))
_SPACE = ord(" ")
_BY_CHARACTER = {
    *("NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "BertNormalizer", "Nmt"),
    *("Precompiled", "Strip", "ByteLevel"),
}
_ONLY_WHITESPACE = re.compile(r"(\\[sAnrtz]|\{[\d,]+\}|\[(?!\^)|[\s▁\]()|+*?^$!=:<])*")
_JOINS_ITS_NEIGHBOUR = regex.compile(r"[^\p{GCB=Other}\p{GCB=LV}\p{GCB=LVT}]|\p{Cn}")
_SAMPLE = "The 12345 cats, it's said, sat on a well-known mat (of the past). And so on."
_LARGEST_DFA = 200_000  # In bytes of patterns. A DFA is quicker, and takes up to 1 KB for each.


class Prefilter:
    def __init__(self, encoder: "Tokenizer", vocabulary: Vocabulary, wanted: Set[int]) -> None:
        self._encoder, self._tokens = encoder, vocabulary.tokens
        self._added = encoder.get_added_tokens_decoder()
        self._spelling = Spelling.of(encoder)
        normaliser = list(steps_of(encoder.normalizer))
        self._normalises = bool(normaliser)
        self._replaced = _replaced_characters(normaliser)
        self._keeps_spaces = self._spelling.byte_level and not (
            self._spelling.word_end
            or self._spelling.continuation
            or any(map(_adds_spaces, [*normaliser, *steps_of(encoder.pre_tokenizer)]))
        )
        splitters = [step["type"] for step in steps_of(encoder.pre_tokenizer)]
        # Most others add a space only where a text starts, which a search can still ask for.
        self._adds_only_at_starts = (
            ({*splitters} <= {"Metaspace", "WhitespaceSplit"} or splitters == ["ByteLevel"])
            and "Metaspace" not in splitters[:-1]
            and not (self._spelling.word_end or self._spelling.continuation)
        )
        # The letter that stands in for the text around a word.
        self._letter = "a"
        self._images = {chr(code): self._image(chr(code)) for code in _ASCII}
        self._folding = bytes(
            ord(self._images[chr(code)] or chr(code)) if code < 128 else code for code in range(256)
        )
        self._plain = bytes(code for code in _ASCII if self._images[chr(code)]) + SEPARATOR
        self._folds = self._folding != bytes(range(256))
        self._seam_after = self._bytes_before_seams()
        letters = [one for one in ascii_lowercase if self._seam_after[ord(one)]]
        self.before = self._letter = next(iter(letters), "a")
        self.after = f" {self.before}"
        """What to put around a span that does not start or end its text."""
        self.has_seams = bool(letters) and self._replaced is not None and self._words_stand_alone()

        ends = {one.content.encode()[-1] for one in self._added.values() if one.content}
        self._before_starts = {*b" \t\n\r\v\f", TOKEN_END, *ends}
        patterns = {p.translate(self._folding) for one in wanted for p in self._patterns(one)}
        # WordPiece and WordLevel give up on a whole word, for reasons that no character shows.
        model = encoder.model
        unknown = getattr(model, "unk_token", None) if type(model).__name__ != "BPE" else None
        self._anywhere = b"" in patterns or bool(unknown and encoder.token_to_id(unknown) in wanted)
        self._search = _automaton(patterns - {b""})

    def spans(self, block: bytes) -> tuple[Offsets, Offsets]:
        """The starts and the ends of the stretches of `block` that must be tokenised."""
        codes = np.frombuffer(block, np.uint8)
        cuts = np.flatnonzero(codes == TOKEN_END)
        found: list[int] | None = None
        if self.has_seams:
            changed = self._changed_in(block)
            if not self._anywhere:
                folded = block.translate(self._folding) if self._folds else block
                found = _starts(self._search, folded)
                found += _starts(_automaton(changed), block)
                if not found:
                    return cuts[:0], cuts[:0]
            seam_after = self._seam_after.copy()
            seam_after[[character[-1] for character in changed]] = False
            spaces = np.flatnonzero(codes == _SPACE)
            cuts = np.sort(np.r_[cuts, spaces[seam_after[codes[spaces - 1]]]], kind="stable")
        if found is None:
            chosen = np.arange(len(cuts) - 1)
        else:
            chosen = np.unique(np.searchsorted(cuts, found, "right") - 1)
        return cuts[chosen] + (codes[cuts[chosen]] == TOKEN_END), cuts[chosen + 1]

    def _changed_in(self, block: bytes) -> set[bytes]:
        """The characters of `block` that do not come out of the tokenizer as they went in."""
        rest = block.translate(None, self._plain).decode()
        others = np.frombuffer(rest.encode("utf-32-le"), "<u4")
        characters = [*map(chr, np.unique(others).tolist())]
        for character in characters:
            if character not in self._images:
                self._images[character] = self._image(character)
        return {one.encode() for one in characters if not self._images[one]}

    def _image(self, character: str) -> str | None:
        """What the tokens of a character spell: itself, or for ASCII perhaps another of ASCII."""
        if not character.isascii() and (
            character.isspace() or (self._normalises and _JOINS_ITS_NEIGHBOUR.match(character))
        ):
            return None
        inside = self._spelled(f"{self._letter}{character}{self._letter}").strip(b" ")[1:-1]
        inside = inside if self._adds_only_at_starts else inside.strip(b" ") or inside
        image = inside.decode(errors="ignore")
        if image != character and not (character.isascii() and image.isascii() and len(image) == 1):
            return None
        # A vocabulary may have a character only inside a word, or only as part of a longer piece.
        for around in ("{}", "{0}{0}"):
            alone = around.format(image).encode().replace(b" ", b"")
            if self._spelled(around.format(character)).replace(b" ", b"") != alone:
                return None if not character.isspace() else image
        return None if {character, image} & (self._replaced or set()) else image

    def _ids(self, text: str) -> list[int]:
        try:
            return self._encoder.encode(text, add_special_tokens=False).ids
        except Exception:  # noqa: BLE001  It lacks a character, and has no unknown token.
            return []

    def _spelled(self, text: str) -> bytes:
        return b"".join(self._tokens[one] for one in self._ids(text) if one < len(self._tokens))

    def _bytes_before_seams(self) -> NDArray[np.bool_]:
        """For each byte, whether a space after it is a seam."""
        added = [token.content.encode() for token in self._added.values()]
        own = (
            [one.rstrip(b" ") for one in self._tokens] if self._spelling.word_end else self._tokens
        )
        joined = np.frombuffer(SEPARATOR.join([*own, *added]).translate(self._folding), np.uint8)
        crossed = np.zeros(256, bool)
        crossed[joined[:-1][joined[1:] == _SPACE]] = True
        # After an added token, a tokenizer starts afresh: it may add a space, or swallow one.
        for token, text in zip(self._added.values(), added, strict=True):
            if text and (token.rstrip or self._normalises or not self._keeps_spaces):
                crossed[self._folding[text[-1]]] = True
        crossed[: _SPACE + 1] = crossed[TOKEN_END] = True
        return ~crossed[np.frombuffer(self._folding, np.uint8)]

    def _words_stand_alone(self) -> bool:
        """Tries the seams on a sample, in case the pre-tokenizer is of an unusual kind."""
        if self._images[" "] != " " or not self._images[self._letter]:
            return False
        first, ids, start = len(self._ids(self.before)), self._ids(self.before), 0
        last = self._ids(self.before + self.after)[first:]
        text = f" {_SAMPLE}{self.after}"
        for end in range(1, len(text)):
            if text[end] == " " and self._seam_after[ord(text[end - 1])]:
                ids += self._ids(self.before + text[start:end] + self.after)[first : -len(last)]
                start = end
        ids += self._ids(self.before + text[start:])[first:]
        return bool(last) and ids == self._ids(self.before + text)

    def _patterns(self, token_id: int) -> Iterable[bytes]:
        """The text of a token holds one of these. An empty one may be anywhere."""
        if (piece := self._encoder.id_to_token(token_id)) is None:
            return []
        token = self._tokens[token_id] if token_id < len(self._tokens) else b""
        if SEPARATOR in token:
            return []  # No text holds it.
        if added := self._added.get(token_id):
            normaliser = added.normalized and self._encoder.normalizer
            changed = normaliser.normalize_str(piece) if normaliser else piece
            forms = [piece.encode(), changed.replace(METASPACE, " ").encode(), token]
            return [_without_spaces(form) if normaliser else form for form in forms if form]
        if self._spelling.byte_pieces and len(token) == 1 and piece.startswith("<0x"):
            # A fallback byte is used only for a character that has no piece of its own.
            own = token.decode(errors="ignore").replace(" ", self._spelling.metaspace or " ")
            has_piece = own and self._encoder.model.token_to_id(own) is not None
            return [piece.encode()] if has_piece else [piece.encode(), token.strip(b" ")]
        if self._keeps_spaces:
            return [token]
        if self._adds_only_at_starts and re.match(rb" \S", token):
            return [bytes([start]) + token.split(b" ")[1] for start in self._before_starts]
        return [_without_spaces(token)]


def _without_spaces(token: bytes) -> bytes:
    """For a tokenizer that may add a space or merge several: the longest word of the token."""
    return max(token.split(b" "), key=len) or (token[1:] if len(token) > 2 else b"")


def _adds_spaces(step: dict[str, Any]) -> bool:
    kinds = ("Prepend", "Replace", "Metaspace", "BertNormalizer")
    return bool(step.get("add_prefix_space")) or step["type"] in kinds


def _replaced_characters(normaliser: list[dict[str, Any]]) -> set[str] | None:
    """Those of the strings that it rewrites. None if it can change any text by its context."""
    characters: set[str] = set()
    for step in normaliser:
        if step["type"] == "Replace":
            ((kind, pattern),) = step["pattern"].items()
            spaces = step["content"] and not step["content"].strip(" ▁")
            if kind == "Regex":
                if not (spaces and _ONLY_WHITESPACE.fullmatch(pattern)):
                    return None
            elif len(pattern) != 1 and not (spaces and pattern.isspace()):
                if re.search(r"[\s▁]", pattern) or not pattern.isascii():
                    return None
                characters |= {*pattern}
        elif step["type"] == "Prepend":
            if step["prepend"] not in (" ", METASPACE):
                return None
        elif step["type"] not in _BY_CHARACTER:
            return None
    return characters


def _automaton(patterns: set[bytes]) -> BytesAhoCorasick | None:
    small = sum(map(len, patterns)) <= _LARGEST_DFA
    kind = Implementation.DFA if small else Implementation.ContiguousNFA
    return BytesAhoCorasick(list(patterns), implementation=kind) if patterns else None


def _starts(search: BytesAhoCorasick | None, block: bytes) -> list[int]:
    return [start for _, start, _ in search.find_matches_as_indexes(block)] if search else []
