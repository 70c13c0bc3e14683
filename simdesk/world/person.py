"""The simulated user's side of the conversation."""

from collections.abc import Callable

from simdesk.core import scenario
from simdesk.core.clock import Clock
from simdesk.core.trace import Consent, Event, Said, Stop

DOES_NOT_KNOW = "I don't know."


class Person:
    def __init__(self, plan: scenario.Person, clock: Clock, record: Callable[[Event], None]) -> None:
        self._facts, self._consent = plan.knows, plan.consent
        self._clock, self._record = clock, record
        self._unread: list[str] = []
        self._unheard: list[str] = []
        self._stopping = False
        self.said: list[str] = []
        self.done = False
        """The model has finished after hearing all that they said, so they have nothing to add."""

    def messages(self) -> list[str]:
        unread, self._unread = self._unread, []
        return unread

    def wants_stop(self) -> bool:
        stopping, self._stopping = self._stopping, False
        return stopping

    def ask(self, question: str) -> str:
        answer = self._answer(question) or DOES_NOT_KNOW
        self._record(Said(self._clock.now, answer, question))
        return answer

    def consents(self, request: str) -> bool:
        self._record(Consent(self._clock.now, request, self._consent))
        return self._consent

    def perform(self, act: scenario.UserAct) -> None:
        if act.consent is not None:
            self._consent = act.consent
        if act.stop:
            self._stopping = True
            self._record(Stop(self._clock.now))
        if act.say:
            self._say(act.say)

    def note_heard(self, is_heard: Callable[[str], bool]) -> None:
        """Once is enough, since a harness may later prune or summarise their words."""
        self._unheard = [text for text in self._unheard if not is_heard(text)]

    def hear(self, last_words: str) -> None:
        """The model has ended its turn. If that was with a question, each answer is given once."""
        if self._facts and "?" in last_words and (answer := self._answer(last_words) or DOES_NOT_KNOW) not in self.said:
            self._say(answer)
        self.done = not self._unheard

    def _answer(self, question: str) -> str:
        asked = question.casefold()
        return " ".join(fact.answer for fact in self._facts if any(topic.casefold() in asked for topic in fact.about))

    def _say(self, text: str) -> None:
        self.said.append(text)
        self._unread.append(text)
        self._unheard.append(text)
        self.done = False
        self._record(Said(self._clock.now, text))
