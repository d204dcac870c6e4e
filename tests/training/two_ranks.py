"""One of two CPU processes of test_callback.py: a sound run, and then two doomed ones."""

import sys

from transformers import DataCollatorForLanguageModeling

from lmhead_tui import LmheadCallback, LmheadError
from tests.tiny import END
from tests.training.runs import OneShot, base_model, chats, plain_trainer, tokenised

for pad, hold in (("<pad>", list), (END, list), (END, OneShot)):
    model, tokenizer = base_model(pad=pad)
    collator = DataCollatorForLanguageModeling(tokenizer, mlm=False)
    data = hold(tokenised(tokenizer, chats()))
    more = {"ddp_backend": "gloo", "accelerator_config": {"dispatch_batches": False}}
    trainer = plain_trainer(sys.argv[1], model, collator, data, [LmheadCallback()], **more)
    try:
        print("Trained for", trainer.train().global_step, "steps.")
    except LmheadError as error:
        print("Refused:", error)
