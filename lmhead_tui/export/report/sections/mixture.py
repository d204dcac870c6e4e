"""What the model was trained on, if that has been estimated."""

from lmhead_tui.export.report.section import Section, Subject
from lmhead_tui.features.mixture.run import mixture_of
from lmhead_tui.features.mixture.wording import details, first_samples, interval
from lmhead_tui.features.topics.listing import Catalogue
from lmhead_tui.features.topics.run import find_topics

ORDER = 27


def section(subject: Subject) -> Section | None:
    """Give the section from the stored sample. A report never samples the model."""
    model = subject.model
    if not model.has_weights or (sample := model.stored.sample) is None:
        return None
    catalogue = Catalogue(model, find_topics(model, subject.progress), subject.reveal)
    mixture = mixture_of(catalogue, sample)
    facts = {
        "mixture": mixture,
        "domains": [(one, interval(one)) for one in mixture.domains],
        "details": details(mixture),
        "samples": first_samples(mixture),
    }
    return Section("What it was trained on", facts)
