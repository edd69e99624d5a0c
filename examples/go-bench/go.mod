module example.com/wordy

go 1.19
