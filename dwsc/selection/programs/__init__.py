"""The linear program behind RLP, the l1-SVM, FSV and hard-margin basis pursuit."""
