# Counts the words of each text in texts/.
COUNTS := $(patsubst texts/%.txt,counts/%.txt,$(wildcard texts/*.txt))

all: $(COUNTS)
.PHONY: all
.SECONDARY:

words/%.txt: texts/%.txt
	hasrun run -o $@ -- sh -c 'tr -cs A-Za-z "\n" < $< > $@'

counts/%.txt: words/%.txt
	hasrun run -o $@ -- sh -c 'sort $< | uniq -c > $@'
